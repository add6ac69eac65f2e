// Fixed-point numbers and the one logarithm: the twin of src/numeric/fixed.rs, operation for
// operation.
#pragma once
#include "types.cuh"

constexpr u32 TABLE_LENGTH = 1 << 14;

__device__ __forceinline__ double infinity() { return __longlong_as_double(0x7ff0000000000000ll); }

struct u128 {
  u64 low, high;

  __device__ u128 operator+(u128 other) const {
    const u64 sum = low + other.low;
    return {sum, high + other.high + (sum < low)};
  }
  __device__ u128 operator-(u128 other) const {
    return {low - other.low, high - other.high - (low < other.low)};
  }
};

template <class Result>
__device__ __forceinline__ Result product(u64 a, u64 b) {
  if constexpr (sizeof(Result) == sizeof(u128)) {
    return {a * b, __umul64hi(a, b)};
  } else {
    return Result(a * b);
  }
}

__device__ __forceinline__ double power2(i32 exponent) {
  return __longlong_as_double(i64(min(max(exponent, -1022), 1023) + 1023) << 52);
}

__device__ __forceinline__ double real(double x) { return x; }
__device__ __forceinline__ double real(u32 x) { return double(x); }
__device__ __forceinline__ double real(u64 x) { return double(i64(x)); }
__device__ __forceinline__ double real(u128 x) {
  return real(x.high << 2 | x.low >> 62) * power2(62) + real(x.low << 2 >> 2);
}

__device__ __forceinline__ i32 exponent_above(double x) {
  return max(i32(__double_as_longlong(x) >> 52 & 0x7ff) - 1022, -960);
}

__device__ __forceinline__ i32 bit_length(u64 x) { return 64 - __clzll(i64(x)); }

__device__ __forceinline__ u64 to_fixed(double x) { return u64(i64(x + 0.5)); }

__device__ __forceinline__ u64 to_positive_fixed(double x, double factor) {
  return max(to_fixed(x * factor), u64(x > 0.0));
}

__device__ __forceinline__ double weight_factor_for(double heaviest, u32 rows) {
  return power2(62 - bit_length(rows) - exponent_above(heaviest));
}

__device__ __forceinline__ i32 target_bits(u64 weight, bool fractional) {
  return fractional ? 52 : min(62 - bit_length(weight), 52);
}

constexpr double LN_2 = 0.693147180559945309417232121458176568;
constexpr double LOG2_E = 1.44269504088896340735992468100189214;
constexpr double FRAC_1_SQRT_2 = 0.707106781186547524400844362104849039;

// Not inlined: a sweep would hold dozens of copies, and take seconds longer to compile.
static __device__ __noinline__ double logarithm2(double x) {
  const i64 bits = __double_as_longlong(x);
  const i64 e =
      ((bits + (__double_as_longlong(1.0) - __double_as_longlong(FRAC_1_SQRT_2))) >> 52) - 1023;
  const double m = __longlong_as_double(i64(u64(bits) - (u64(e) << 52)));
  const double s = (m - 1.0) / (m + 1.0);
  const double square = s * s;
  double series = 0.0;
#pragma unroll
  for (i32 term = 10; term >= 0; --term) series = series * square + 1.0 / double(2 * term + 1);
  return double(e) + s * series * (2.0 * LOG2_E);
}

constexpr double NEAR_MEAN = 1.0 / 1024.0;

__device__ __forceinline__ double poisson_near_mean(double u) {
  return u * u * (0.5 - u * (1.0 / 6.0 - u * (1.0 / 12.0 - u * (1.0 / 20.0 - u * (1.0 / 30.0)))));
}

__device__ __forceinline__ double positive_origin(double low, double high) {
  return high > low && high - low < low * (NEAR_MEAN / 4.0) ? low : 0.0;
}
