// The variant of the kernels that a fit needs, and the types that follow from it.
//
// The host defines each of these as 0 or 1:
//   LABELS        the target is classes, not values
//   BINARY        ... and one output of two classes, which is summed as a number
//   MANY_OUTPUTS  there is more than one output
//   FRACTIONAL    weights are fractions, not counts
//   RANDOM        each feature tries one drawn threshold
//   MONOTONIC     some features are constrained
//   SUBSETS       some features are categorical
//   SCREENS       float32 can bound the scores: see rough.cuh
//   WEIGHED       one output of classes has whole weights, which come with each cut
//   TALLIED       two classes' counts say all that a node or a leaf needs, and come with each cut
//   LONG_KEYS     a rank and a place in a tile do not fit in 32 bits together
#pragma once
#include "common/fixed.cuh"

template <bool CONDITION, class Then, class Else>
struct Choice {
  using Type = Then;
};
template <class Then, class Else>
struct Choice<false, Then, Else> {
  using Type = Else;
};
template <bool CONDITION, class Then, class Else>
using If = typename Choice<CONDITION, Then, Else>::Type;

// Whether each class's weight is kept apart, and whether a side's rows come to one sum.
#define BY_CLASS (LABELS && !BINARY)
constexpr bool ONE_SUM = !BY_CLASS && !MANY_OUTPUTS;

using Weight = If<FRACTIONAL, u64, u32>;
// A label, or a value in fixed point.
using Target = If<LABELS, u32, u64>;
// A weight times a target or another weight, and sums of those.
using Product = If<FRACTIONAL, u128, u64>;

// The rows on one side of a cut.
template <class Sum, class Amount = Weight>
struct Side {
  Amount weight;
  Sum sum;

  __device__ Side operator+(Side other) const { return {weight + other.weight, sum + other.sum}; }
  __device__ Side operator-(Side other) const { return {weight - other.weight, sum - other.sum}; }
};

// What a criterion knows of a node. The fields are those of `Measure` in
// src/train/cart/cpu/measure.rs.
struct Measure {
  Weight weight;
  double weight_factor, unit, entropy_factor;
  const double* x_log2_x;
  // The origin of the output that is being scored, in its fixed point. Only Poisson reads it.
  double base;
};
