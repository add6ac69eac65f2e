// What a block does in a pass of a radix sort: count digits, and move a tile's keys by digit.
#pragma once
#include "team.cuh"
#include "tile.cuh"

constexpr u32 RADIX_ITEMS = TILE / RADIX_THREADS;

// Counting keeps up to 32 copies of each digit's counter, as many as fit in this number.
constexpr u32 COUNTERS = 2048;

// Some bits of a key that is its own code.
template <class Key>
struct Digit {
  u32 shift, bits;

  __device__ u32 values() const { return 1 << bits; }
  __device__ u32 of(Key key) const { return u32(key >> shift) & (values() - 1); }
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
    __shared__ u32 scratch[COUNTERS];
    counters = scratch;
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

// The lanes that differ from this one in one bit of `digit`.
__device__ __forceinline__ u32 lanes_unlike(u32 digit, u32 bit) {
  u32 lanes;
#ifdef __CUDACC_VER_MAJOR__
  // NVIDIA's compiler makes twice the instructions of the plain form.
  asm volatile(
      "{ .reg .pred set; and.b32 %0, %1, %2; setp.ne.u32 set, %0, 0;"
      "vote.ballot.sync.b32 %0, set, -1; @set not.b32 %0, %0; }"
      : "=r"(lanes)
      : "r"(digit), "r"(1u << bit));
#else
  lanes = __ballot_sync(ALL_LANES, digit >> bit & 1) ^ -(digit >> bit & 1);
#endif
  return lanes;
}

// While a key is placed, its digit lies above its rank, so that it is worked out only once.
constexpr u32 RANK_BITS = 16;

// Gives each of a warp's keys the number of earlier ones with its digit, and counts every digit in
// `counts`, which starts at zero. The keys are in order of item, then of lane.
template <u32 N, class Key, class Bits>
__device__ __forceinline__ void rank_in_warp(const Key (&keys)[N], const Bits& digit, u32* counts,
                                             u32 (&ranks)[N]) {
  const u32 lane = threadIdx.x % 32;
  // The lanes that share a digit all read its count, and the last moves it on.
#pragma unroll
  for (u32 i = 0; i < N; i++) {
    const u32 own = digit.of(keys[i]);
    u32 peers = ALL_LANES;
#pragma unroll
    for (u32 bit = 0; bit < RADIX_BITS; bit++) peers &= ~lanes_unlike(own, bit);
    u32* count = counts + own;
    const u32 rank = *count + __popc(peers & ((1u << lane) - 1));
    __syncwarp();
    if (peers >> lane == 1) *count = rank + 1;
    ranks[i] = own << RANK_BITS | rank;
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
    for (u32 i = 0; i < N; i++) {
      const u32 its = digit.of(keys[i]);
      places[i] = its << RANK_BITS | atomicAdd(own + its, 1u);
    }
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
  for (u32 i = 0; i < N; i++)
    places[i] = places[i] % (1 << RANK_BITS) + own[places[i] >> RANK_BITS];
}

// Calls `visit(i, whether first + i * STEP is below rows)` for each of N items. A full tile has
// code of its own, with no branches to keep its loads from overlapping.
template <u32 N, u32 STEP, class Visit>
__device__ __forceinline__ void for_each_below(u32 first, u32 rows, bool is_full, Visit visit) {
  if (is_full) {
#pragma unroll
    for (u32 i = 0; i < N; i++) visit(i, true);
  } else {
#pragma unroll
    for (u32 i = 0; i < N; i++) visit(i, first + i * STEP < rows);
  }
}

// Where a tile's keys of this thread's digit go, if that is known from the start.
template <class Count>
struct KnownPlace {
  Count next;

  __device__ void announce(u32) const {}
  __device__ Count take(u32 count) { return (next += count) - count; }
};

// Moves a tile's keys and values. The thread of each digit tells `place` its count as soon as it is
// known, and later takes that many places in the output. The tile is sorted in shared memory first,
// so that neighbouring threads write together. `scratch` holds its keys and its values: side by
// side if AT_ONCE, which is faster, and else in turn.
template <u32 N, bool HAS_VALUES, bool AT_ONCE, Stability STABILITY, class Key, class Value,
          class Place, class Bits, class ValueAt>
__device__ __forceinline__ void scatter_tile(const Key* keys_in, ValueAt value_at, u32 rows,
                                             const Bits& digit, Place& place, void* scratch,
                                             Key* keys_out, Value* values_out) {
  using Count = decltype(place.take(0));
  constexpr u32 WARPS = RADIX_THREADS / 32;
  __shared__ u32 counts[WARPS * MAX_DIGITS];
  // From a place in the sorted tile to one in the output, for each digit.
  __shared__ Count offsets[MAX_DIGITS];
  Key* staged_keys = static_cast<Key*>(scratch);
  Value* staged_values = reinterpret_cast<Value*>(staged_keys + AT_ONCE * RADIX_THREADS * N);
  const bool is_full = rows == RADIX_THREADS * N;

  // Keys past the end have the last digit, and a stable order leaves them past the end.
  const u32 first = first_in_tile<N>();
  Key keys[N];
  for_each_below<N, 32>(first, rows, is_full, [&](u32 i, bool exists) {
    keys[i] = exists ? (keys_in + first)[i * 32] : digit.last();
  });
  u32 places[N], start = 0, count = 0;
  const auto note = [&](u32 its_start, u32 its_count) {
    start = its_start;
    place.announce(count = its_count);
  };
  place_in_tile(keys, digit, is_full ? STABILITY : STABLE, WARPS, counts, places, note);
#pragma unroll
  for (u32 i = 0; i < N; i++) staged_keys[places[i]] = keys[i];

  // The values are on their way while the keys go out.
  Value values[N];
  if constexpr (HAS_VALUES) {
    for_each_below<N, 32>(first, rows, is_full, [&](u32 i, bool exists) {
      values[i] = exists ? value_at(u64(first) + i * 32) : 0;
    });
  }
  offsets[threadIdx.x] = place.take(count) - start;
  const auto stage_values = [&] {
#pragma unroll
    for (u32 i = 0; i < N; i++) staged_values[places[i]] = values[i];
  };
  if constexpr (HAS_VALUES && AT_ONCE) stage_values();
  __syncthreads();

  Count destinations[N];
  for_each_below<N, RADIX_THREADS>(threadIdx.x, rows, is_full, [&](u32 i, bool exists) {
    const u32 at = i * RADIX_THREADS + threadIdx.x;
    const Key key = staged_keys[at];
    destinations[i] = offsets[digit.of(key)] + at;
    if (exists) keys_out[destinations[i]] = key;
    if (HAS_VALUES && AT_ONCE && exists) values_out[destinations[i]] = staged_values[at];
  });
  if constexpr (HAS_VALUES && !AT_ONCE) {
    __syncthreads();
    stage_values();
    __syncthreads();
    for_each_below<N, RADIX_THREADS>(threadIdx.x, rows, is_full, [&](u32 i, bool exists) {
      if (exists) values_out[destinations[i]] = staged_values[i * RADIX_THREADS + threadIdx.x];
    });
  }
}
