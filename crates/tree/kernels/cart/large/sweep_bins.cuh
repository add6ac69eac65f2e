// Adds up each task's bins, and scores the cuts between them.
#pragma once
#include "cart/large/bins.cuh"

// Leaves the task's totals in the bins of its first span.
__device__ __forceinline__ void add_spans(const Summing& own) {
  const u32 spans = pieces(own.task.rows, SPAN);
  for (u32 bin = threadIdx.x; bin < own.used && spans > 1; bin += blockDim.x) {
    Bin total{};
#pragma unroll 4
    for (u32 span = 0; span < spans; ++span) total = total + own.found[span].bins[bin];
    own.found->bins[bin] = total;
#if !BINARY
    if (own.task.shift == 0) continue;
    Extremes targets = Extremes::none();
#pragma unroll 4
    for (u32 span = 0; span < spans; ++span) targets = targets + own.found[span].targets[bin];
    own.found->targets[bin] = targets;
#endif
  }
  __syncthreads();
}

__device__ __forceinline__ void sweep_side(const LargeArgs& args, const Summing& own, u32 side) {
  const BlockTeam team;
  const Task& task = args.tasks[own.index + side];
  const Open node = args.node(task);
  const OwnBins mine(own, side);

  // The next bin that holds any rows, after each of this thread's.
  u32 next[BINS_A_THREAD], filled = BINS;
#pragma unroll
  for (i32 i = BINS_A_THREAD - 1; i >= 0; --i) {
    next[i] = filled;
    if (mine.bins[i].rows) filled = mine.first + i;
  }
  const u32 later = team.scan<BACKWARDS>(filled, Least(), BINS).before;

  const Pass pass = args.pass(task);
  const Measure measure = args.batch.measure(node);
  Leader leader(args.batch, node, pass);
  Bin left = mine.scanned.before;
  bool constant = false;
#pragma unroll
  for (u32 i = 0; i < BINS_A_THREAD; ++i) {
    left = left + mine.bins[i];
    constant |= mine.bins[i].rows == node.rows;
    const u32 at = mine.first + i, after = min(next[i], later);
    if (mine.bins[i].rows == 0 || !leader.wants(left.rows, at, after)) continue;
    const Sums right = mine.scanned.total.sums - left.sums;
    leader.offer(Criterion::score(measure, left.sums, right, 1.0), left.sums, right, at, after);
  }
  own.report(leader, constant, side);
}

extern "C" __global__ void __launch_bounds__(BIN_THREADS)
    sweep_bins(const __grid_constant__ LargeArgs args) {
  const Summing own(args);
  if (!own.leads_task()) return;
  add_spans(own);
#pragma unroll 1
  for (u32 side = 0; side < sides_of(own); ++side) sweep_side(args, own, side);
}
