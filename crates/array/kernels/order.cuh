// The order of keys, as a map from their bits to unsigned codes. `src/order.rs` mirrors it.
//
// Defines: KEY, the unsigned integer of a key's size; CODE, the same but at least u32; FLOAT.
#pragma once
#include "types.cuh"

using Code = CODE;

struct Order {
  u64 sign, ones, nans, reverse;

  // A float's constants are known here, which saves registers.
  static constexpr Code TOP = Code(1) << (8 * sizeof(Code) - 1);
  static constexpr Code NANS = (Code(1) << (sizeof(Code) == 4 ? 23 : 52)) - 1;

  // A code of its own for every key.
  __device__ Code encode(KEY key) const {
    if (!FLOAT) return key ^ Code(sign ^ reverse);
    return ((key ^ (key & TOP ? ~Code(0) : TOP)) - NANS) ^ Code(reverse);
  }

  __device__ KEY decode(Code code) const {
    if (!FLOAT) return KEY(code ^ Code(sign ^ reverse));
    const Code flipped = (code ^ Code(reverse)) + NANS;
    return KEY(flipped ^ (flipped & TOP ? TOP : ~Code(0)));
  }

  // One code for both zeros, and one for every NaN.
  __device__ Code encode_tied(KEY key) const {
    if (!FLOAT) return encode(key);
    const Code magnitude = key & ~TOP, zero = TOP - NANS;
    const Code code = key & TOP ? zero - 1 - magnitude + (magnitude == 0) : zero + magnitude;
    return (magnitude >= zero ? ~Code(0) : code) ^ Code(reverse);
  }
};

__device__ __forceinline__ u32 bit_length(u64 word) { return 64 - __clzll(word); }
