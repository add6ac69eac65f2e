// Narrows a task whose bins hold several keys to the window of keys that can still win.
#pragma once
#include "cart/large/bins.cuh"
#include "cart/large/bound.cuh"

// Finds the bins that could hold a cut as good as the node's best so far, and queues them for
// sorting. A cut between two bins is a corner of both, so if it wins, both are sorted and it is
// found there.
__device__ __forceinline__ void find_window(const LargeArgs& args, const Summing& own, u32 side) {
  const BlockTeam team;
  const OwnBins mine(own, side);
  const Sums all = mine.scanned.total.sums;
  const Measure measure = args.batch.measure(args.node(own.task));
  const double needed = own.known_score() - score_slack(measure);
  const auto score = [&](Sums left) {
    return corner_score(measure, mass_of(left), mass_of(all - left));
  };

  Extremes window = Extremes::none();
  Sums left = mine.scanned.before.sums;
  double at_start = mine.first < own.used ? score(left) : 0.0;
#pragma unroll
  for (u32 i = 0; i < BINS_A_THREAD; ++i) {
    if (mine.bins[i].rows == 0) continue;
    const u32 at = mine.first + i, bin = own.bin_at(at, side);
    const Sums sums = mine.bins[i].sums, through = left + sums;
#if BINARY
    const Parts parts(sums);
#else
    const Parts parts(measure, sums, own.found->targets[bin]);
#endif
    const double inside =
        own.is_missing(bin) ? 0.0 : inner_score(measure, left, parts, all - through);
    const double at_end = score(through);
    if (at_start >= needed || inside >= needed || at_end >= needed) {
      window = window + Extremes{at, at};
    }
    left = through, at_start = at_end;
  }
  window = team.reduce(window, Plus());
  if (window.low > window.high) return;

  Bin before{}, after{};
#pragma unroll
  for (u32 i = 0; i < BINS_A_THREAD; ++i) {
    if (mine.first + i < window.low) before = before + mine.bins[i];
    if (mine.first + i > window.high) after = after + mine.bins[i];
  }
  before = team.reduce(before, Plus());
  after = team.reduce(after, Plus());
  if (team.rank != 0) return;
  *args.outside_window(own.index + side, false) = before.sums;
  *args.outside_window(own.index + side, true) = after.sums;
  own.queue_window(window, before.rows, mine.scanned.total.rows - before.rows - after.rows, side);
}

extern "C" __global__ void __launch_bounds__(BIN_THREADS)
    find_windows(const __grid_constant__ LargeArgs args) {
  const Summing own(args);
  if (RANDOM || !own.leads_task() || own.task.shift == 0) return;
#pragma unroll 1
  for (u32 side = 0; side < sides_of(own); ++side) find_window(args, own, side);
}
