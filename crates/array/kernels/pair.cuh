// What a comparison sort compares: a code and, with values, the key's index, which settles ties.
//
// Defines: WITH_VALUES; INDEX, the type; and those of order.cuh.
#pragma once
#include "order.cuh"

// Without values every key has a code of its own, so a sort need not be stable.
__device__ __forceinline__ Code code_of(const Order& order, KEY key) {
  return WITH_VALUES ? order.encode_tied(key) : order.encode(key);
}

// Whether a key can be had back from that code.
constexpr bool DECODES = !(FLOAT && WITH_VALUES);

struct Pair {
  Code code;
#if WITH_VALUES
  INDEX origin;
  __device__ static Pair of(Code code, INDEX index) { return {code, index}; }
  __device__ INDEX index() const { return origin; }
#else
  __device__ static Pair of(Code code, INDEX) { return {code}; }
  __device__ INDEX index() const { return 0; }
#endif

  __device__ static Pair last() { return of(~Code(0), ~INDEX(0)); }
  __device__ bool operator<(Pair other) const {
    return (code < other.code) | ((code == other.code) & (index() < other.index()));
  }
};

__device__ __forceinline__ Pair min(Pair a, Pair b) { return b < a ? b : a; }
__device__ __forceinline__ Pair max(Pair a, Pair b) { return b < a ? a : b; }

#include "team_sort.cuh"

// Pairs in device memory. Loads pass by L1, since another running block may have written them.
struct Pairs {
  KEY* codes;
  INDEX* indices;

  __device__ Pair load(u64 at) const {
    return Pair::of(__ldcg(codes + at), WITH_VALUES ? __ldcg(indices + at) : 0);
  }

  __device__ void store(u64 at, Pair pair) const {
    codes[at] = KEY(pair.code);
    if (WITH_VALUES) indices[at] = pair.index();
  }
};

constexpr u32 PAIR_THREADS = 256;
constexpr u32 PAIR_TILE = PAIR_THREADS * ITEMS;

// A block sorts up to a tile of pairs; if `is_bitonic`, with only the network's last merge.
__device__ __forceinline__ void sort_tile(Pairs from, Pairs to, u64 start, u32 len,
                                          bool is_bitonic) {
  __shared__ Pair scratch[PAIR_TILE];
  const u32 first = threadIdx.x * ITEMS;
  Pair pairs[ITEMS];
#pragma unroll
  for (u32 i = 0; i < ITEMS; i++) {
    pairs[i] = first + i < len ? from.load(start + first + i) : Pair::last();
  }
  if (is_bitonic) {
    team_merge(BlockTeam(), pairs, PAIR_THREADS / 2, scratch);
  } else {
    team_sort(BlockTeam(), pairs, scratch);
  }
#pragma unroll
  for (u32 i = 0; i < ITEMS; i++) scratch[first + i] = pairs[i];
  __syncthreads();
  for (u32 at = threadIdx.x; at < len; at += PAIR_THREADS) to.store(start + at, scratch[at]);
}
