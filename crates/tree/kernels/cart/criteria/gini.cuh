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

  static __device__ double gain(const Measure& node, double score) {
    return BINARY ? 2.0 * SquaredError::gain(node, score) : score / node.weight_factor;
  }
};
