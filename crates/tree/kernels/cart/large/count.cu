// Counts a large node's rows into bins by key, which settles most tasks without a sort. The kernels
// that then read the bins are compiled with it.
#include "cart/large/sweep_bins.cuh"
#include "cart/large/window.cuh"

// Numbers in shared memory, a word to a row: only 32-bit additions are atomic in hardware there.
template <class T>
struct Counters {
  static constexpr u32 WORDS = sizeof(T) / 4;
  u32 words[WORDS][BINS];

  __device__ void clear(u32 at) {
    for (u32 word = 0; word < WORDS; ++word) words[word][at] = 0;
  }

  __device__ void add(u32 at, T value) {
    u32 parts[WORDS], carry = 0;
    memcpy(parts, &value, sizeof(T));
#pragma unroll
    for (u32 word = 0; word < WORDS; ++word) {
      const u32 part = parts[word] + carry;
      carry = part < carry;
      if (part != 0) carry = atomicAdd(&words[word][at], part) + part < part;
    }
  }

  __device__ T get(u32 at) const {
    u32 parts[WORDS];
    for (u32 word = 0; word < WORDS; ++word) parts[word] = words[word][at];
    T value;
    memcpy(&value, parts, sizeof(T));
    return value;
  }
};

extern "C" __global__ void __launch_bounds__(THREADS, 2)
    count_rows(const __grid_constant__ LargeArgs args) {
  // For values with whole weights, these come to all the 48 KiB that a kernel may declare.
  __shared__ Counters<u32> rows;
  __shared__ Counters<Weight> weights;
  __shared__ Counters<Sum> sums;
#if !BINARY
  __shared__ u32 least[BINS], greatest[BINS];
#endif
  const Counting own(args);
  if (!args.in_chunk(own.task.first_span)) return;
  const Batch& batch = args.batch;
  const Open node = args.node(own.task);
  const Pass pass = args.pass(own.task);
  const Scale scale(batch, node, 0);

  // Where exact bins are few each has several copies, so that a warp's lanes seldom meet in one.
  const u32 copies = own.task.shift ? 1 : min(32u, BINS >> bit_length(own.used - 1));
  for (u32 at = threadIdx.x; at < own.used * copies; at += THREADS) {
    rows.clear(at), weights.clear(at), sums.clear(at);
#if !BINARY
    least[at] = ~0u, greatest[at] = 0;
#endif
  }
  __syncthreads();
  const u32 end = min(node.rows, (own.span + 1) * SPAN);
#pragma unroll 1
  for (u32 from = own.span * SPAN; from < end; from += TILE) {
    // Every read is asked for before the first addition waits for one.
    Entry entries[ITEMS];
    u32 ranks[ITEMS];
    const auto holds = gather_tile(batch, node, own.column, from, entries, ranks);
    Weight row_weights[ITEMS];
    Target targets[ITEMS];
#pragma unroll
    for (u32 i = 0; i < ITEMS; ++i) {
      row_weights[i] = batch.weight(node, entries[i]), targets[i] = scale.target(batch, entries[i]);
    }
#pragma unroll
    for (u32 i = 0; i < ITEMS; ++i) {
      if (!holds(i)) continue;
      const u32 bin = RANDOM                           ? pass.key(ranks[i])
                      : ranks[i] == own.column.missing ? own.used - 1
                                                       : ranks[i] >> own.task.shift;
      const u32 at = bin * copies + (threadIdx.x & (copies - 1));
      const Sums row = sums_of(row_weights[i], targets[i]);
      rows.add(at, 1), weights.add(at, row.weight), sums.add(at, row.sum);
#if !BINARY
      if (own.task.shift == 0) continue;
      const u32 rough = u32(targets[i] >> dropped_bits(node.weight));
      atomicMin(least + at, rough), atomicMax(greatest + at, rough);
#endif
    }
  }
  __syncthreads();
  for (u32 bin = threadIdx.x; bin < own.used; bin += THREADS) {
    Bin total{};
    for (u32 copy = 0; copy < copies; ++copy) {
      const u32 at = bin * copies + ((copy + bin) & (copies - 1));
      total = total + Bin{{weights.get(at), sums.get(at)}, rows.get(at)};
    }
    own.found->bins[bin] = total;
#if !BINARY
    if (own.task.shift) own.found->targets[bin] = {least[bin], greatest[bin]};
#endif
  }
}
