// Keeps some items, in their order: a bit for each and a count for each tile, from flag_mask or
// flag_codes; a scan of the counts; and gather_flagged. count_codes finds the codes for a top k.
//
// Defines: SELECT_BITS, the most bits that count_codes counts by.
#pragma once
#include "order.cuh"
#include "span.cuh"

constexpr u32 FLAGS_A_THREAD = 16;
constexpr u32 SELECT_TILE = SUM_THREADS * FLAGS_A_THREAD;

struct SelectArgs {
  Order order;
  const KEY* items;
  const u8* mask;
  // For whole tiles.
  u16* flags;
  // One for each tile, and one more; in count_codes, one for each digit.
  u64* counts;
  KEY* kept;
  // Null if they are not wanted.
  u64* indices;
  u64 len;
  // The most items to keep.
  u64 limit;
  // The codes from `low` to `high`. One's digit is its distance from `low`, less `shift` bits.
  u64 low, high, shift;

  __device__ Code distance(KEY item) const { return order.encode_tied(item) - Code(low); }
  __device__ bool holds(Code distance) const { return distance <= Code(high - low); }
};

// A block reads every so many spans, and adds to the count of each digit.
extern "C" __global__ void __launch_bounds__(SUM_THREADS) count_codes(SelectArgs args) {
  count_on_chip<1 << SELECT_BITS>(1 << SELECT_BITS, args.counts, [&](u32* counts) {
    for_each_item(args.items, args.len, [&](KEY item, u64) {
      const Code distance = args.distance(item);
      if (args.holds(distance)) atomicAdd(counts + u32(distance >> u32(args.shift)), 1u);
    });
  });
}

__device__ __forceinline__ void write_count(const SelectArgs& args, u32 own) {
  const u32 count = BlockTeam().reduce(own, Plus());
  if (threadIdx.x == 0) args.counts[blockIdx.x] = count;
  if (threadIdx.x == 0 && blockIdx.x == 0) args.counts[gridDim.x] = 0;
}

// A block flags the items of one tile whose byte of the mask is set.
extern "C" __global__ void __launch_bounds__(SUM_THREADS) flag_mask(SelectArgs args) {
  const u64 thread = u64(blockIdx.x) * SUM_THREADS + threadIdx.x, first = thread * FLAGS_A_THREAD;
  u32 flags = 0;
  if (first + FLAGS_A_THREAD <= args.len && is_aligned(args.mask)) {
    const Vector<u8> bytes = load_vector(args.mask + first);
#pragma unroll
    for (u32 i = 0; i < FLAGS_A_THREAD; i++) flags |= u32(bytes.items[i] != 0) << i;
  } else {
    for (u32 i = 0; i < FLAGS_A_THREAD && first + i < args.len; i++) {
      flags |= u32(args.mask[first + i] != 0) << i;
    }
  }
  args.flags[thread] = u16(flags);
  write_count(args, __popc(flags));
}

// A block flags the items of one tile whose codes are in the range.
extern "C" __global__ void __launch_bounds__(SUM_THREADS) flag_codes(SelectArgs args) {
  const u32 lane = threadIdx.x % 32;
  const u64 first = u64(blockIdx.x) * SELECT_TILE + (threadIdx.x - lane) * FLAGS_A_THREAD;
  KEY items[FLAGS_A_THREAD];
#pragma unroll
  for (u32 i = 0; i < FLAGS_A_THREAD; i++) {
    items[i] = first + i * 32 + lane < args.len ? args.items[first + i * 32 + lane] : 0;
  }
  u32 flags = 0;
#pragma unroll
  for (u32 i = 0; i < FLAGS_A_THREAD; i++) {
    const bool is_kept = first + i * 32 + lane < args.len && args.holds(args.distance(items[i]));
    const u32 word = __ballot_sync(ALL_LANES, is_kept);
    if (lane / 2 == i) flags = u16(word >> lane % 2 * 16);
  }
  args.flags[first / FLAGS_A_THREAD + lane] = u16(flags);
  write_count(args, __popc(flags));
}

// A block reads one tile's flagged items, and writes them after those of the earlier tiles.
extern "C" __global__ void __launch_bounds__(SUM_THREADS) gather_flagged(SelectArgs args) {
  // For each run of items: how many before it are kept, above its flags.
  __shared__ u32 runs[SUM_THREADS];
  const u32 flags = args.flags[u64(blockIdx.x) * SUM_THREADS + threadIdx.x];
  const u64 start = args.counts[blockIdx.x], end = min(args.counts[blockIdx.x + 1], args.limit);
  if (start >= end) return;
  runs[threadIdx.x] = BlockTeam().scan(u32(__popc(flags)), Plus(), 0u).before << 16 | flags;
  __syncthreads();

  const u64 first = u64(blockIdx.x) * SELECT_TILE + threadIdx.x;
  const u32 bit = 1 << threadIdx.x % FLAGS_A_THREAD, capacity = u32(end - start);
  const auto run_of = [&](u32 i) { return runs[(i * SUM_THREADS + threadIdx.x) / FLAGS_A_THREAD]; };
  KEY items[FLAGS_A_THREAD];
#pragma unroll
  for (u32 i = 0; i < FLAGS_A_THREAD; i++) {
    items[i] = run_of(i) & bit ? args.items[first + i * SUM_THREADS] : 0;
  }
#pragma unroll
  for (u32 i = 0; i < FLAGS_A_THREAD; i++) {
    const u32 run = run_of(i), place = (run >> 16) + __popc(run & (bit - 1));
    if (!(run & bit) || place >= capacity) continue;
    args.kept[start + place] = items[i];
    if (args.indices) args.indices[start + place] = first + i * SUM_THREADS;
  }
}
