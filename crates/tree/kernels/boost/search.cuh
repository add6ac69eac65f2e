// Completes the histograms of a task's two sides for one feature, and finds each side's best split:
// the twin of src/train/boost/histogram/search.rs. A block has a warp for each side, and a lane
// takes eight neighbouring bins.
#pragma once
#include "boost/trees.cuh"
#include "team.cuh"

constexpr u32 SEARCH_THREADS = 64, LANE_BINS = BINS / 32;
constexpr double SUPPORT = 10.0;

// One side's part of shared memory.
struct SideBins {
  // With a gap after each lane's, so that lanes meet in no bank.
  Sums padded[BINS + 32];
  double ratios[BINS];
  // The categories that have support, in order.
  u8 order[BINS];

  __device__ Sums& operator[](u32 bin) { return padded[bin + bin / LANE_BINS]; }
};

struct Cut {
  double score;
  // Where it comes among the cuts that the CPU tries: first the places rising, then falling.
  u32 turn;
  u32 left_rows;
};

__device__ __forceinline__ Sums read_bin(const i64* words) {
  return {words[0], words[BINS], words[2 * BINS]};
}

__device__ __forceinline__ void write_bin(i64* words, Sums sums) {
  words[0] = sums.gradient;
  words[BINS] = sums.hessian;
  words[2 * BINS] = sums.rows;
}

// Whether a group holds `feature` and those of all the splits above `node`. The twin of
// `Interactions::usable`.
__device__ __forceinline__ bool may_interact(const GrowArgs& args, u32 tree, u32 above,
                                             u32 feature) {
  if (!args.groups) return true;
  bool found = false;
  const u32 end = args.group_starts[feature + 1];
  for (u32 at = args.group_starts[feature] + threadIdx.x % 32; at < end && !found; at += 32) {
    found = true;
    for (u32 node = above; node != NONE && found; node = args.node(tree, node).parent) {
      const u32* const starts = args.group_starts + args.node(tree, node).split.feature;
      const u32* last = args.groups + starts[0];
      for (u32 left = starts[1] - starts[0]; left > 1; left -= left / 2) {
        if (last[left / 2] <= args.groups[at]) last += left / 2;
      }
      found = *last == args.groups[at];
    }
  }
  return __any_sync(ALL_LANES, found);
}

// Fills `bins.order`, and returns its length.
__device__ __forceinline__ u32 order_categories(SideBins& bins, u32 count, const Scorer& scorer) {
  const u32 lane = threadIdx.x % 32;
  const double rows_a_hessian = double(scorer.sums.rows) / double(scorer.sums.hessian);
  u32 supported = 0;
  for (u32 bin = lane; bin < count; bin += 32) {
    const double hessian = double(bins[bin].hessian);
    const bool has_support = hessian * rows_a_hessian >= SUPPORT;
    const double ratio = double(bins[bin].gradient) / (hessian + SUPPORT * scorer.units.hessian);
    bins.ratios[bin] = has_support ? ratio : infinity();
    supported += has_support;
  }
  __syncwarp();
  for (u32 bin = lane; bin < count; bin += 32) {
    const double own = bins.ratios[bin];
    u32 place = 0;
    for (u32 other = 0; other < count; ++other) {
      place += bins.ratios[other] < own || (bins.ratios[other] == own && other < bin);
    }
    bins.order[place] = u8(bin);
  }
  __syncwarp();
  return WarpTeam(32).reduce(supported, Plus{});
}

__device__ __forceinline__ void find_split(SideBins& bins, Feature feature, const Scorer& scorer,
                                           const Rules& rules, Split& split) {
  const WarpTeam warp(32);
  const bool is_categorical = feature.is_categorical;
  const u32 length =
      is_categorical ? order_categories(bins, feature.bins + 1, scorer) : feature.bins;
  const u32 first = warp.rank * LANE_BINS, end = min(first + LANE_BINS, length);
  const auto bin_at = [&](u32 place) { return is_categorical ? u32(bins.order[place]) : place; };
  Sums own{};
  for (u32 place = first; place < end; ++place) own = own + bins[bin_at(place)];
  const Scanned<Sums> scanned = warp.scan(own, Plus{}, Sums{});

  Cut best{-infinity(), NONE, 0};
  Sums best_left{}, before = scanned.before;
  const auto is_better = [](const Cut& a, const Cut& b) {
    return a.score > b.score || (a.score == b.score && a.turn < b.turn);
  };
  const auto consider = [&](Sums left, u32 turn) {
    const Cut cut{scorer.score(left, feature.sign, rules), turn, u32(left.rows)};
    if (is_better(cut, best)) best = cut, best_left = left;
  };
  const Sums missing = bins[feature.bins];
  const u32 half = length > 1 ? (length + 1) / 2 : 0;
  for (u32 place = first; place < end; ++place) {
    const Sums through = before + bins[bin_at(place)];
    if (!is_categorical || place < half) consider(through, place);
    if (is_categorical ? length - place < half : missing.rows > 0 && place + 1 < length) {
      consider(is_categorical ? scanned.total - before : through + missing, 2 * BINS - 1 - place);
    }
    before = through;
  }
  const Cut cut = warp.reduce(best, [&](Cut a, Cut b) { return is_better(a, b) ? a : b; });
  if (warp.rank == 0) split.score = cut.score;
  if (cut.score == -infinity()) return;

  const bool is_second = cut.turn >= BINS;
  const u32 place = is_second ? 2 * BINS - 1 - cut.turn : cut.turn;
  if (cut.turn == best.turn) split.bin = place, split.left = best_left;
  u32 bits = 0;
  const auto send_left = [&](u32 bin) { bits |= u32(bin / LANE_BINS == warp.rank) << bin % 8; };
  if (is_categorical) {
    for (u32 at = is_second ? place : 0; at < (is_second ? length : place + 1); ++at) {
      send_left(bins.order[at]);
    }
  } else {
    for (u32 bin = first; bin < end && bin <= place; ++bin) send_left(bin);
    if (is_second) send_left(feature.bins);
  }
  if (!feature.has_missing && 2 * i64(cut.left_rows) > scorer.sums.rows) send_left(feature.bins);
  ((u8*)split.goes_left)[warp.rank] = u8(bits);
}

extern "C" __global__ void __launch_bounds__(SEARCH_THREADS)
    search_bins(const __grid_constant__ GrowArgs args) {
  __shared__ SideBins sides[2];
  const u32 tree = blockIdx.y, side = threadIdx.x / 32;
  const TreeState& state = args.trees[tree];
  const u64 jobs = u64(state.tasks) * args.feature_count;
  for (u64 job = blockIdx.x; job < jobs; job += gridDim.x) {
    const u32 at = u32(job / args.feature_count), number = u32(job % args.feature_count);
    const Task task = args.tasks_of(tree)[at];
    const Feature feature = args.features[number];
    const bool is_root = task.parent == NONE;
    const u32 parents_slot = is_root ? NONE : args.node(tree, task.parent).slot;
    const u32 slots[2] = {args.node(tree, task.first_node).slot,
                          is_root ? NONE : args.node(tree, task.first_node + 1).slot};

    // A child may take over its parent's slot, since one thread reads and writes each bin.
    for (u32 bin = threadIdx.x; bin <= feature.bins; bin += SEARCH_THREADS) {
      Sums sums[2] = {};
#pragma unroll
      for (u32 own = 0; own < 2; ++own) {
        if (task.counted >> own & 1)
          sums[own] = read_bin(args.counts_of(tree, at, own, number) + bin);
      }
      if (parents_slot != NONE) {
        const Sums rest = read_bin(args.slot(tree, parents_slot, number) + bin) - sums[0] - sums[1];
        if (task.counted == 1) sums[1] = rest;
        if (task.counted == 2) sums[0] = rest;
      }
#pragma unroll
      for (u32 own = 0; own < 2; ++own) {
        if (task.counted >> own & 1) write_bin(args.counts_of(tree, at, own, number) + bin, {});
        if (slots[own] != NONE) write_bin(args.slot(tree, slots[own], number) + bin, sums[own]);
        sides[own][bin] = sums[own];
      }
    }
    __syncthreads();

    if (side == 0 || !is_root) {
      GrowingNode& node = args.node(tree, task.first_node + side);
      Scorer scorer{is_root ? Sums{} : node.sums, node.lower, node.upper, state.units};
      if (is_root) {
        for (u32 bin = threadIdx.x; bin <= feature.bins; bin += 32) {
          scorer.sums = scorer.sums + sides[0][bin];
        }
        scorer.sums = WarpTeam(32).reduce(scorer.sums, Plus{});
        if (number == 0 && threadIdx.x == 0) node.sums = scorer.sums;
      }
      Split& split = args.splits[args.side_start(tree, at, side) + number];
      const bool is_allowed = args.rules.may_split(node.depth, scorer.sums.rows) &&
                              may_interact(args, tree, task.parent, number);
      if (threadIdx.x % 32 == 0) split.feature = is_allowed ? number : FORBIDDEN;
      if (is_allowed) find_split(sides[side], feature, scorer, args.rules, split);
    }
    __syncthreads();
  }
}
