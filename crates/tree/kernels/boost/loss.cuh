// Each loss with its two derivatives: the twin of src/train/boost/loss.rs, operation for operation.
#pragma once
#include "common/elementary.cuh"

// As `kind_of` in src/train/boost/histogram/gpu/rows.rs numbers them.
enum LossKind : u32 { SQUARED, ABSOLUTE, QUANTILE, POISSON, GAMMA, EXPONENTIAL, LOGISTIC, SOFTMAX };

struct Terms {
  double loss, gradient, hessian;
};

// For every kind but SOFTMAX. The loss may be left out unless it is `wanted`.
__device__ __forceinline__ Terms terms_of(u32 kind, double share, double y, double s, bool wanted) {
  switch (kind) {
    case SQUARED:
      return {0.5 * (s - y) * (s - y), s - y, 1.0};
    case ABSOLUTE:
      return {fabs(s - y), s > y ? 1.0 : -1.0, 1.0};
    case QUANTILE: {
      const double gradient = s > y ? 1.0 - share : -share;
      return {gradient * (s - y), gradient, 1.0};
    }
    case POISSON: {
      const double mean = exponential(s);
      return {mean - y * s, mean - y, mean};
    }
    case GAMMA: {
      const double ratio = y * exponential(-s);
      return {s + ratio, 1.0 - ratio, ratio};
    }
    case EXPONENTIAL: {
      const double loss = exponential(y > 0.0 ? -s : s);
      return {loss, y > 0.0 ? -loss : loss, loss};
    }
    default: {
      const Chances chances(s);
      const double against = y > 0.0 ? -s : s;
      const double loss =
          wanted ? ln_1p(exponential(-fabs(s))) + (against > 0.0 ? against : 0.0) : 0.0;
      return {loss, y > 0.0 ? -chances.first : chances.second, chances.first * chances.second};
    }
  }
}

// What all of a row's classes share.
struct Softmax {
  double top, others;
  u32 likeliest;

  // A row's scores lie `stride` apart.
  __device__ static Softmax of(const double* scores, u32 classes, u64 stride) {
    Softmax row{scores[0], 0.0, 0};
    for (u32 own = 1; own < classes; ++own) {
      if (scores[own * stride] > row.top) row.top = scores[own * stride], row.likeliest = own;
    }
    for (u32 own = 0; own < classes; ++own) {
      if (own != row.likeliest) row.others += exponential(scores[own * stride] - row.top);
    }
    return row;
  }

  __device__ double loss(double own_score) const { return ln_1p(others) + (top - own_score); }

  __device__ Terms terms(u32 own, double y, double score) const {
    const double share = 1.0 / (1.0 + others), chance = exponential(score - top) * share;
    const double rest = own == likeliest ? others * share : 1.0 - chance;
    return {0.0, y == double(own) ? -rest : chance, chance * rest};
  }
};
