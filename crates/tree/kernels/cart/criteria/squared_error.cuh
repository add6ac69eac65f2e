// The twin of src/train/cart/cpu/criteria/squared_error.rs.
#pragma once
#include "cart/variant.cuh"

struct SquaredError {
  static constexpr bool KEEPS_POSITIVE = false;

  template <class Sums>
  static __device__ double score(const Measure&, Sums left, Sums right, double share) {
    const double left_weight = real(left.weight), right_weight = real(right.weight);
    const double difference =
        (real(left.sum) * right_weight - real(right.sum) * left_weight) * share;
    return difference * difference / (left_weight * right_weight);
  }

  static __device__ double gain(const Measure& node, double score) {
    return score / real(node.weight) / node.weight_factor * node.unit * node.unit;
  }
};
