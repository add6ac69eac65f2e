// The twin of src/train/cart/cpu/criteria/entropy.rs.
#pragma once
#include "cart/variant.cuh"

struct Entropy {
  static constexpr bool KEEPS_POSITIVE = false;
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

  // As in gini.cuh.
  static __device__ float class_part(Side<float, float> left, Side<float, float> right) {
    const float share = (left.sum + right.sum) / (left.weight + right.weight);
    const auto of = [&](Side<float, float> side) {
      return side.sum > 0.0f ? side.sum * __log2f(side.sum / (side.weight * share)) : 0.0f;
    };
    return of(left) + of(right);
  }

  static __device__ double part_unit(const Measure& node) { return node.entropy_factor; }

  static __device__ double gain(const Measure& node, double score) {
    return score / node.entropy_factor / node.weight_factor;
  }
};
