// Sums: a block adds one span, and the spans' totals are added in the same way until one is left.
#pragma once
#include "span.cuh"

struct SumArgs {
  const void* items;
  // A SUM for each block; a RESULT if there is only one block.
  void* totals;
  u64 len;
};

template <class T>
__device__ __forceinline__ void sum_span(const SumArgs& args) {
  SUM sum = 0;
  for_each_item(static_cast<const T*>(args.items), args.len,
                [&](T item, u64) { sum += SUM(item); });
  sum = BlockTeam().reduce(sum, Plus());
  if (threadIdx.x > 0) return;
  if (gridDim.x == 1) {
    *static_cast<RESULT*>(args.totals) = RESULT(sum);
  } else {
    static_cast<SUM*>(args.totals)[blockIdx.x] = sum;
  }
}

extern "C" __global__ void __launch_bounds__(SUM_THREADS) sum_items(SumArgs args) {
  sum_span<ITEM>(args);
}

extern "C" __global__ void __launch_bounds__(SUM_THREADS) sum_totals(SumArgs args) {
  sum_span<SUM>(args);
}
