// A matrix in device memory, of any type and strides.
#pragma once
#include "types.cuh"

// In the order of `Dtype` in src/data/dense.rs.
enum Dtype : u32 { F32, F64, F16, BF16, U8, I8, U16, I16, U32, I32, U64, I64 };

struct DeviceMatrix {
  const u8* cells;
  // In bytes.
  i64 row_stride, feature_stride;
  u32 dtype;

  __device__ float get(u64 row, u32 feature) const {
    const u8* cell = cells + i64(row) * row_stride + i64(feature) * feature_stride;
    switch (dtype) {
      case F32:
        return *(const float*)cell;
      case F64:
        return float(*(const double*)cell);
      case F16:
        return from_half(*(const u16*)cell);
      case BF16:
        return __uint_as_float(u32(*(const u16*)cell) << 16);
      case U8:
        return float(*cell);
      case I8:
        return float(*(const i8*)cell);
      case U16:
        return float(*(const u16*)cell);
      case I16:
        return float(*(const i16*)cell);
      case U32:
        return float(*(const u32*)cell);
      case I32:
        return float(*(const i32*)cell);
      case U64:
        return float(*(const u64*)cell);
      default:
        return float(*(const i64*)cell);
    }
  }

  // A cell, as nearly as float64 holds it.
  __device__ double get_real(u64 row, u32 feature) const {
    const u8* cell = cells + i64(row) * row_stride + i64(feature) * feature_stride;
    if (dtype == F64) return *(const double*)cell;
    if (dtype == U32) return double(*(const u32*)cell);
    if (dtype == I32) return double(*(const i32*)cell);
    if (dtype == U64) return double(*(const u64*)cell);
    return dtype == I64 ? double(*(const i64*)cell) : double(get(row, feature));
  }

  // The low 64 bits of the whole number nearest to a cell, the lower of two. The cell is about
  // 2^64 in size at most.
  __device__ u64 get_whole(u64 row, u32 feature) const {
    const u8* cell = cells + i64(row) * row_stride + i64(feature) * feature_stride;
    if (dtype == U32) return *(const u32*)cell;
    if (dtype == I32) return u64(i64(*(const i32*)cell));
    if (dtype == U64 || dtype == I64) return *(const u64*)cell;
    const double x = get_real(row, feature);
    const double size = x < 0.0 ? -x : x, wrap = 18446744073709551616.0;
    const double wrapped = size >= wrap ? size - wrap : size;
    const u64 whole = u64(wrapped);
    const double fraction = wrapped - double(whole);
    return x < 0.0 ? 0 - whole - (fraction >= 0.5) : whole + (fraction > 0.5);
  }

 private:
  static __device__ float from_half(u32 half) {
    const u32 exponent = half >> 10 & 31, fraction = half & 1023;
    const u32 biased = exponent == 31 ? 255 : exponent + 112;
    const float size = exponent == 0 ? float(fraction) / float(1 << 24)
                                     : __uint_as_float(biased << 23 | fraction << 13);
    return half >> 15 ? -size : size;
  }
};

// Keeps in `first` the earliest infinite cell seen, as its row and then its feature.
__device__ __forceinline__ void note_infinity(float cell, u64 row, u32 feature, u64* first) {
  if (__float_as_uint(cell) << 1 == 0xff000000u) atomicMin(first, row << 25 | feature);
}
