// The exponential and the natural logarithm: the twin of src/numeric/elementary.rs, operation for
// operation.
#pragma once
#include "common/fixed.cuh"

__device__ __forceinline__ double exponential(double x) {
  const double rounder = double(3ll << 51);
  const double shifted = x * LOG2_E + rounder, k = shifted - rounder;
  const double r = (x - k * __longlong_as_double(0x3fe62e42fee00000ll)) -
                   k * __longlong_as_double(0x3dea39ef35793c76ll);
  double series = 0.0, factorial = 6227020800.0;
#pragma unroll
  for (i32 term = 13; term >= 0; --term) {
    series = series * r + 1.0 / factorial;
    factorial /= double(max(term, 1));
  }
  const u64 scale = (u64(__double_as_longlong(shifted)) + 1023) << 52;
  return x < -708.0 ? 0.0 : x > 709.0 ? infinity() : series * __longlong_as_double(i64(scale));
}

__device__ __forceinline__ double ln_1p(double x) {
  const double sum = 1.0 + x;
  return sum == 1.0 ? x : logarithm2(sum) * LN_2 * x / (sum - 1.0);
}

struct Chances {
  double first, second;

  __device__ explicit Chances(double score) {
    const double odds = exponential(-fabs(score)), likelier = 1.0 / (1.0 + odds);
    first = score < 0.0 ? likelier : odds * likelier;
    second = score < 0.0 ? odds * likelier : likelier;
  }
};
