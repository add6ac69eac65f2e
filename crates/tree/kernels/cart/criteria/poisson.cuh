// The twin of src/train/cart/cpu/criteria/poisson.rs.
#pragma once
#include "cart/variant.cuh"

struct Poisson {
  static constexpr bool KEEPS_POSITIVE = true;

  template <class Sums>
  static __device__ double score(const Measure& node, Sums left, Sums right, double share) {
    if (node.base == 0.0 && (real(left.sum) == 0.0 || real(right.sum) == 0.0)) return -infinity();
    const double left_weight = real(left.weight), right_weight = real(right.weight);
    const double weight = real(node.weight), sum = real(left.sum + right.sum) + node.base * weight;
    const double cross = real(left.sum) * right_weight - real(right.sum) * left_weight;
    const double lighter = left_weight < right_weight ? left_weight : right_weight;
    if (node.base > 0.0 || (cross < 0.0 ? -cross : cross) < NEAR_MEAN * lighter * sum) {
      const double parts = left_weight * poisson_near_mean(cross / (left_weight * sum)) +
                           right_weight * poisson_near_mean(-cross / (right_weight * sum));
      return parts * (sum / weight * LOG2_E) * share;
    }
    const auto part = [&](Sums side) {
      return real(side.sum) * logarithm2(real(side.sum) * weight / (real(side.weight) * sum));
    };
    return (part(left) + part(right)) * share;
  }

  static __device__ double gain(const Measure& node, double score) {
    return score / node.weight_factor * node.unit * LN_2;
  }
};
