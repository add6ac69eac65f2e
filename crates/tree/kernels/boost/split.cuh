// The nodes of a growing tree, and how a split of one is scored: the twin of
// src/train/boost/histogram/split.rs, which explains the fields.
#pragma once
#include "common/fixed.cuh"
#include "common/random.cuh"

constexpr u32 BINS = 256, NONE = ~0u;

struct Sums {
  i64 gradient, hessian, rows;

  __device__ Sums operator+(Sums other) const {
    return {gradient + other.gradient, hessian + other.hessian, rows + other.rows};
  }
  __device__ Sums operator-(Sums other) const {
    return {gradient - other.gradient, hessian - other.hessian, rows - other.rows};
  }
};

struct Feature {
  u32 bins, is_categorical, has_missing;
  i32 sign;
};

struct Units {
  double gradient, hessian, l2, min_hessian;
};

struct Rules {
  double l2, learning_rate, feature_share;
  u64 last_drawn;
  u32 min_leaf_rows, max_depth, max_splits, is_monotonic;

  __device__ bool draws(u64 key, u32 row) const {
    return last_drawn == ~0ull || Key{key}.at(row) <= last_drawn;
  }

  __device__ bool may_split(u32 depth, i64 rows) const {
    return depth < max_depth && rows >= 2 * i64(min_leaf_rows);
  }

  __device__ Units units(double gradient_sizes, double hessian_sizes) const {
    const double hessian = power2(62 - exponent_above(hessian_sizes));
    return {power2(62 - exponent_above(gradient_sizes)), hessian, l2 * hessian, 1e-3 * hessian};
  }
};

struct Split {
  u32 goes_left[8];
  u32 feature, bin;
  Sums left;
  double score;

  __device__ bool sends_left(u32 bin) const { return goes_left[bin / 32] >> bin % 32 & 1; }
};

// What scores the splits of one node.
struct Scorer {
  Sums sums;
  double lower, upper;
  Units units;

  __device__ double value_of(Sums own) const {
    double value = -double(own.gradient) / (double(own.hessian) + units.l2);
    value = value < lower ? lower : value;
    return value > upper ? upper : value;
  }

  __device__ double score(Sums left, i32 sign, const Rules& rules) const {
    const Sums right = sums - left;
    const double left_hessian = double(left.hessian), right_hessian = double(right.hessian);
    if (min(left.rows, right.rows) < i64(rules.min_leaf_rows) || left_hessian < units.min_hessian ||
        right_hessian < units.min_hessian) {
      return -infinity();
    }
    const double a = double(left.gradient), b = double(right.gradient);
    if (!rules.is_monotonic) {
      const double c = left_hessian + units.l2, d = right_hessian + units.l2;
      return (a * a * d + b * b * c) / (c * d);
    }
    const double c = value_of(left), d = value_of(right);
    return double(sign) * (d - c) < 0.0 ? -infinity() : -(a * c + b * d);
  }
};

struct GrowingNode {
  Split split;
  double gain;
  Sums sums;
  double value, lower, upper, step;
  u64 key;
  u32 parent, children, depth, start, slot, padding;

  // Takes `best` as its split if that gains anything, and returns whether it does.
  __device__ bool choose(const Split& best) {
    const double own = -double(sums.gradient) * value;
    if (!(best.score - own > fabs(own) * power2(-48))) return false;
    split = best;
    gain = best.score - own;
    return true;
  }

  // One side of its split, which has no slot yet.
  __device__ GrowingNode child(u32 side, u32 number, i32 sign, const Rules& rules,
                               Units units) const {
    const Scorer scorer{sums, lower, upper, units};
    const Sums right = sums - split.left;
    const double left_value = scorer.value_of(split.left), right_value = scorer.value_of(right);
    const double middle = (left_value + right_value) / 2.0;
    const i32 rise = side ? sign : -sign;
    GrowingNode node{};
    node.sums = side ? right : split.left;
    node.value = side ? right_value : left_value;
    node.lower = rise > 0 ? middle : lower;
    node.upper = rise < 0 ? middle : upper;
    node.step = node.value * units.hessian / units.gradient * rules.learning_rate;
    node.key = Key{key}.child(side).bits;
    node.parent = number;
    node.depth = depth + 1;
    node.start = start + (side ? u32(split.left.rows) : 0);
    node.slot = NONE;
    return node;
  }
};
