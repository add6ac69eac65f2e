// Counts a large node's rows into bins by key, which settles most tasks without a sort. The kernels
// that then read the bins are compiled with it.
#include "cart/large/sweep_bins.cuh"
#include "cart/large/window.cuh"

extern "C" __global__ void __launch_bounds__(THREADS, 2)
    count_rows(const __grid_constant__ LargeArgs args) {
  // For values with whole weights, these come to all the 48 KiB that a kernel may declare.
  __shared__ Counters<u32, BINS> rows;
  __shared__ Counters<Weight, BINS> weights;
  __shared__ Counters<Sum, BINS> sums;
#if !BINARY
  __shared__ u32 least[BINS], greatest[BINS];
#endif
  const Summing own(args);
  if (!args.in_chunk(own.task.first_span)) return;
  const Batch& batch = args.batch;
  const Open node = args.node(own.task);
  const Pass pass = args.pass(own.task);
  const Scale scale(batch, node, 0);

  const u32 copies = own.copies();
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
      const u32 at = own.bin_of(pass, ranks[i]) * copies + (threadIdx.x & (copies - 1));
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
