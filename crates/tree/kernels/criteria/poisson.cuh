// The twin of src/cpu/criteria/poisson.rs.
#pragma once
#include "variant.cuh"

struct Poisson {
  static constexpr bool KEEPS_POSITIVE = true;

  template <class Sums>
  static __device__ double score(const Measure& node, Sums left, Sums right, double share) {
    if (real(left.sum) == 0.0 || real(right.sum) == 0.0) return -infinity();
    const double weight = real(node.weight), sum = real(left.sum + right.sum);
    const auto part = [&](Sums side) {
      return real(side.sum) * logarithm2(real(side.sum) * weight / (real(side.weight) * sum));
    };
    return (part(left) + part(right)) * share;
  }

  static __device__ double gain(const Measure& node, double score) {
    return score / node.weight_factor * node.unit * LN_2;
  }
};
