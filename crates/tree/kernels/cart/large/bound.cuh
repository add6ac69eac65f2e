// The best score that any cut inside a bin could have.
//
// If a bin's targets lie between two values, its weight can be seen as a part at the lower and a
// part at the higher, and any cut takes some of each. Scores are convex in those two amounts, so
// they are greatest at a corner: none or all of each.
#pragma once
#include "cart/sweep.cuh"

#if BINARY
using Mass = Sums;

// The bin as its two parts.
struct Parts {
  Mass lower, higher;

  __device__ explicit Parts(Sums bin) : higher{bin.sum, bin.sum} { lower = bin - higher; }
};

__device__ __forceinline__ Mass mass_of(Sums sums) { return sums; }

__device__ __forceinline__ double corner_score(const Measure& node, Mass left, Mass right) {
  return left.weight == 0 || right.weight == 0 ? 0.0 : Criterion::score(node, left, right, 1.0);
}

__device__ __forceinline__ Weight top_target(const Measure&) { return 1; }
#else
// The parts of a bin of values are not whole numbers.
using Mass = Side<double, double>;

// A bin keeps the least and the greatest of its targets, less this many bits.
__device__ __forceinline__ i32 dropped_bits(u64 node_weight) {
  return target_bits(node_weight, FRACTIONAL) - 31;
}

struct Parts {
  Mass lower, higher;

  __device__ Parts(const Measure& node, Sums bin, Extremes targets) {
    const double step = power2(dropped_bits(node.weight)), weight = real(bin.weight);
    const double low = real(targets.low) * step, high = real(targets.high + 1) * step;
    const double part = (real(bin.sum) - weight * low) / (high - low);
    const double at_high = Least()(Greatest()(part, 0.0), weight);
    lower = {weight - at_high, (weight - at_high) * low}, higher = {at_high, at_high * high};
  }
};

__device__ __forceinline__ Mass mass_of(Sums sums) { return {real(sums.weight), real(sums.sum)}; }

// A side that sums to zero may be no cut, but cuts can come as close to it as they like.
__device__ __forceinline__ double corner_score(const Measure& node, Mass left, Mass right) {
  if (left.weight == 0.0 || right.weight == 0.0) return 0.0;
  const Mass a_little{0.0, 1e-30};
  return Criterion::score(node, left + a_little, right + a_little, 1.0);
}

__device__ __forceinline__ double top_target(const Measure& node) {
  return power2(target_bits(node.weight, FRACTIONAL));
}
#endif

// More than rounding can move a score: that is under 1e-12 of the best that any targets could give.
__device__ __forceinline__ double score_slack(const Measure& node) {
  const Mass half = mass_of({node.weight / 2, {}});
  return 1e-10 * corner_score(node, half, {half.weight, half.weight * top_target(node)});
}

// The better of the two corners that lie inside a bin, given the rows on each side of it.
__device__ __forceinline__ double inner_score(const Measure& node, Sums before, const Parts& bin,
                                              Sums after) {
  const Mass left = mass_of(before), right = mass_of(after);
  return Greatest()(corner_score(node, left + bin.lower, right + bin.higher),
                    corner_score(node, left + bin.higher, right + bin.lower));
}
