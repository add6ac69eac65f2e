// What a block does in a pass of a radix sort: count digits, and move a tile's keys by digit.
#pragma once
#include "team.cuh"
#include "tile.cuh"

constexpr u32 MAX_DIGITS = 1 << RADIX_BITS;
// A thread looks after one digit.
constexpr u32 RADIX_THREADS = MAX_DIGITS;
constexpr u32 RADIX_ITEMS = TILE / RADIX_THREADS;

// Counting keeps up to 32 copies of each digit's counter, as many as fit in this number.
constexpr u32 COUNTERS = 2048;

// Some bits of a key that is its own code.
template <class Key>
struct Digit {
  u32 shift, bits;

  __device__ u32 values() const { return 1 << bits; }
  __device__ u32 of(Key key) const { return u32(key >> shift) & (values() - 1); }
  // A word that two keys have the same bits of exactly when their digits are the same.
  __device__ Key matched(Key key) const { return key; }
  // A key with the last digit.
  __device__ Key last() const { return ~Key(0); }
};

template <class Key>
__device__ __forceinline__ void load_for_counting(const Key* tile, u32 rows,
                                                  Key (&keys)[RADIX_ITEMS]) {
  const Key* own = tile + threadIdx.x;
#pragma unroll
  for (u32 i = 0; i < RADIX_ITEMS; i++) {
    keys[i] = i * RADIX_THREADS + threadIdx.x < rows ? own[i * RADIX_THREADS] : 0;
  }
}

// Neighbouring lanes use different copies of a counter, so that equal keys do not queue for one.
struct DigitCounter {
  u32* counters;
  u32 digits, copies;

  __device__ __forceinline__ explicit DigitCounter(u32 bits)
      : digits(1 << bits), copies(min(32u, COUNTERS >> bits)) {
    __shared__ u32 room[COUNTERS];
    counters = room;
    for (u32 at = threadIdx.x; at < copies * digits; at += RADIX_THREADS) counters[at] = 0;
    __syncthreads();
  }

  template <class Key, class Bits>
  __device__ __forceinline__ void add(const Key (&keys)[RADIX_ITEMS], u32 rows, const Bits& digit) {
#pragma unroll
    for (u32 i = 0; i < RADIX_ITEMS; i++) {
      if (i * RADIX_THREADS + threadIdx.x < rows) {
        atomicAdd(&counters[digit.of(keys[i]) * copies + (threadIdx.x & (copies - 1))], 1u);
      }
    }
  }

  // The count of this thread's digit. It starts where no other lane is in the same bank.
  __device__ __forceinline__ u32 total() const {
    __syncthreads();
    if (threadIdx.x >= digits) return 0;
    const u32 start = threadIdx.x * copies / 32;
    u32 count = 0;
    for (u32 i = 0; i < copies; i++) {
      count += counters[threadIdx.x * copies + ((start + i) & (copies - 1))];
    }
    return count;
  }
};

// Gives each of a warp's keys the number of earlier ones with its digit, and counts every digit in
// `counts`, which starts at zero. The keys are in order of item, then of lane.
template <u32 N, class Key, class Bits>
__device__ __forceinline__ void rank_in_warp(const Key (&keys)[N], const Bits& digit, u32* counts,
                                             u32 (&ranks)[N]) {
  // Find the lanes with the same digit, one bit at a time.
  using Word = decltype(digit.matched(keys[0]));
  u32 peers[N];
#pragma unroll
  for (u32 i = 0; i < N; i++) peers[i] = ALL_LANES;
#pragma unroll 1
  for (u32 bit = digit.shift; bit < digit.shift + digit.bits; bit++) {
    const Word mask = Word(1) << bit;
#pragma unroll
    for (u32 i = 0; i < N; i++) {
      const bool is_set = (digit.matched(keys[i]) & mask) != 0;
      const u32 set_lanes = __ballot_sync(ALL_LANES, is_set);
      peers[i] &= is_set ? set_lanes : ~set_lanes;
    }
  }

  // All of them read their digit's count, and the last moves it on.
  const u32 lane = threadIdx.x % 32;
#pragma unroll
  for (u32 i = 0; i < N; i++) {
    u32* count = counts + digit.of(keys[i]);
    ranks[i] = *count + __popc(peers[i] & ((1u << lane) - 1));
    __syncwarp();
    if (peers[i] >> lane == 1) *count = ranks[i] + 1;
    __syncwarp();
  }
}

// Whether keys with the same digit keep their order.
enum Stability { STABLE, UNSTABLE };

// Where a thread's first key lies in a tile whose warps each hold N * 32 consecutive keys.
template <u32 N>
__device__ __forceinline__ u32 first_in_tile() {
  return threadIdx.x / 32 * N * 32 + threadIdx.x % 32;
}

// Gives each of a block's keys its place in order of digit. `counts` has MAX_DIGITS for each warp.
// The thread of each digit calls `note(where the digit starts, its count)` before the last barrier.
template <u32 N, class Key, class Bits, class Note>
__device__ __forceinline__ void place_in_tile(const Key (&keys)[N], const Bits& digit,
                                              Stability stability, u32 warps, u32* counts,
                                              u32 (&places)[N], Note note) {
  u32* own = counts + threadIdx.x / 32 * MAX_DIGITS;
  for (u32 at = threadIdx.x % 32; at < digit.values(); at += 32) own[at] = 0;
  __syncwarp();
  // Atomics are the cheaper way, unless many lanes would queue for one counter.
  const auto is_varied = [&] {
    const u32 sample = digit.of(keys[0]);
    return __popc(__ballot_sync(ALL_LANES, sample == from_partner(sample, 1))) <= 12;
  };
  if (stability == UNSTABLE && is_varied()) {
#pragma unroll
    for (u32 i = 0; i < N; i++) places[i] = atomicAdd(own + digit.of(keys[i]), 1u);
  } else {
    rank_in_warp(keys, digit, own, places);
  }
  __syncthreads();

  // Turn each warp's count of a digit into where those keys start.
  const bool has_digit = threadIdx.x < digit.values();
  u32* column = counts + threadIdx.x;
  u32 total = 0;
  if (has_digit) {
#pragma unroll 8
    for (u32 warp = 0; warp < warps; warp++) total += column[warp * MAX_DIGITS];
  }
  u32 start = BlockTeam().scan(total, Plus(), 0u).before;
  if (has_digit) {
    note(start, total);
#pragma unroll 8
    for (u32 warp = 0; warp < warps; warp++) {
      const u32 count = column[warp * MAX_DIGITS];
      column[warp * MAX_DIGITS] = start;
      start += count;
    }
  }
  __syncthreads();
#pragma unroll
  for (u32 i = 0; i < N; i++) places[i] += own[digit.of(keys[i])];
}

// Moves a tile's keys and values. `next` is where this thread's digit goes in the output, and is
// moved on past a full tile. The tile is sorted in shared memory first, so that neighbouring
// threads write together.
template <bool HAS_VALUES, Stability STABILITY, class Key, class Value, class Count, class Bits,
          class ValueAt>
__device__ __forceinline__ void scatter_tile(const Key* keys_in, ValueAt value_at, u32 rows,
                                             const Bits& digit, Count& next, Key* keys_out,
                                             Value* values_out) {
  constexpr u32 WARPS = RADIX_THREADS / 32;
  __shared__ u32 counts[WARPS * MAX_DIGITS];
  // From a place in the sorted tile to one in the output, for each digit.
  __shared__ Count offsets[MAX_DIGITS];
  __shared__ union {
    Key keys[TILE];
    Value values[HAS_VALUES ? TILE : 1];
  } staged;

  // Keys past the end have the last digit, and a stable order leaves them past the end.
  const u32 first = first_in_tile<RADIX_ITEMS>();
  const Key padding = digit.last();
  Key keys[RADIX_ITEMS];
#pragma unroll
  for (u32 i = 0; i < RADIX_ITEMS; i++) {
    keys[i] = first + i * 32 < rows ? (keys_in + first)[i * 32] : padding;
  }
  u32 places[RADIX_ITEMS];
  const auto note = [&](u32 start, u32 total) {
    offsets[threadIdx.x] = next - start;
    next += total;
  };
  place_in_tile(keys, digit, rows == TILE ? STABILITY : STABLE, WARPS, counts, places, note);
#pragma unroll
  for (u32 i = 0; i < RADIX_ITEMS; i++) staged.keys[places[i]] = keys[i];

  // The values are on their way while the keys go out.
  Value values[RADIX_ITEMS];
#pragma unroll
  for (u32 i = 0; i < RADIX_ITEMS; i++) {
    values[i] = HAS_VALUES && first + i * 32 < rows ? value_at(first + i * 32) : 0;
  }
  __syncthreads();

  Count destinations[RADIX_ITEMS];
#pragma unroll
  for (u32 i = 0; i < RADIX_ITEMS; i++) {
    const u32 place = i * RADIX_THREADS + threadIdx.x;
    const Key key = staged.keys[place];
    destinations[i] = offsets[digit.of(key)] + place;
    if (place < rows) keys_out[destinations[i]] = key;
  }
  if constexpr (HAS_VALUES) {
    __syncthreads();
#pragma unroll
    for (u32 i = 0; i < RADIX_ITEMS; i++) staged.values[places[i]] = values[i];
    __syncthreads();
#pragma unroll
    for (u32 i = 0; i < RADIX_ITEMS; i++) {
      const u32 place = i * RADIX_THREADS + threadIdx.x;
      if (place < rows) values_out[destinations[i]] = staged.values[place];
    }
  }
}
