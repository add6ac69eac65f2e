// The twin of src/train/cart/cpu/criteria/entropy.rs.
#pragma once
#include "cart/variant.cuh"

struct Entropy {
  static constexpr bool KEEPS_POSITIVE = false, IS_SQUARED = false;
  using Term = u64;

  static __device__ Term term(const Measure& node, Weight weight) {
    const double whole = weight < TABLE_LENGTH ? __ldg(node.x_log2_x + weight)
                                               : real(weight) * logarithm2(real(weight));
    return Term(i64(whole * node.entropy_factor));
  }

  static __device__ double class_score(const Measure& node, Side<Term> left, Side<Term> right,
                                       Term all) {
    const auto cost = [&](Weight weight, Term terms) { return i64(term(node, weight) - terms); };
    const i64 after = cost(left.weight, left.sum) + cost(right.weight, right.sum);
    return double(cost(node.weight, all) - after);
  }

  static __device__ double score(const Measure& node, Side<Weight> left, Side<Weight> right,
                                 double) {
    const auto terms = [&](Side<Weight> side) {
      return Side<Term>{side.weight, term(node, side.sum) + term(node, side.weight - side.sum)};
    };
    return class_score(node, terms(left), terms(right), terms(left + right).sum);
  }

  static __device__ double gain(const Measure& node, double score) {
    return score / node.entropy_factor / node.weight_factor;
  }
};
