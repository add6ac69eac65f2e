// Counts the items between edges. A block takes every so many spans.
#pragma once
#include "span.cuh"

constexpr u32 BINS_ON_CHIP = 8192;

struct HistogramArgs {
  const ITEM* items;
  const f64* edges;
  // All zero at the start.
  u64* counts;
  u64 len;
  u32 bins;
};

// The last bin whose lower edge is at most `x`.
__device__ __noinline__ u32 search_edges(const f64* edges, u32 bins, f64 x) {
  u32 low = 0;
  for (u32 high = bins; high - low > 1;) {
    const u32 middle = (low + high) / 2;
    (edges[middle] <= x ? low : high) = middle;
  }
  return low;
}

extern "C" __global__ void __launch_bounds__(SUM_THREADS) histogram(HistogramArgs args) {
  const f64 low = args.edges[0], high = args.edges[args.bins], scale = args.bins / (high - low);
  const bool fits = args.bins <= BINS_ON_CHIP;
  count_on_chip<BINS_ON_CHIP>(fits ? args.bins : 0, args.counts, [&](u32* counts) {
    for_each_item(args.items, args.len, [&](ITEM item, u64) {
      const f64 x = f64(item), guess = (x - low) * scale;
      if (!(low <= x && x <= high)) return;
      // The guess is right for all but a few items if the bins are equal.
      u32 bin = guess < args.bins ? u32(guess) : args.bins - 1;
      if (x < __ldg(args.edges + bin) || __ldg(args.edges + bin + 1) <= x) {
        bin = search_edges(args.edges, args.bins, x);
      }
      if (fits) atomicAdd(counts + bin, 1u);
      if (!fits) atomicAdd(args.counts + bin, u64(1));
    });
  });
}
