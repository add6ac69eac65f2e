// The twin of src/train/cart/cpu/criteria/gini.rs.
#pragma once
#include "cart/criteria/squared_error.cuh"

struct Gini : SquaredError {
  using Term = Product;

  static __device__ Term term(const Measure&, Weight weight) {
    return product<Term>(weight, weight);
  }

  static __device__ double class_score(const Measure& node, Side<Term> left, Side<Term> right,
                                       Term all) {
    const double left_weight = real(left.weight), right_weight = real(right.weight);
    const double crossed = real(left.sum) * right_weight + real(right.sum) * left_weight;
    return crossed / (left_weight * right_weight) - real(all) / real(node.weight);
  }

  // Roughly one class's part of a score, in units of `part_unit`. A side's sum is that class's
  // weight.
  static __device__ float class_part(Side<float, float> left, Side<float, float> right) {
    const float difference = left.sum / left.weight - right.sum / right.weight;
    return difference * difference * left.weight * (right.weight / (left.weight + right.weight));
  }

  static __device__ double part_unit(const Measure&) { return 1.0; }

  static __device__ double gain(const Measure& node, double score) {
    return BINARY ? 2.0 * SquaredError::gain(node, score) : score / node.weight_factor;
  }
};
