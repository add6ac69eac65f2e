// A node's sums in float32, which rule out most cuts before any is scored exactly. Most GPUs take
// 32 or 64 times as long for float64.
//
// Targets are scaled to lie from 0 to 1. A cut's *deviation* D is the sum over its left rows of
// weight times distance from the node's mean. Its squared error falls by D^2 (1 / left weight +
// 1 / right weight), and so does half its Gini cost. Every bound here allows for rounding, so
// nothing that could win or tie is ever ruled out.
#pragma once
#include "cart/batch.cuh"

// Makes a node's weight a number of 31 bits. Counts lose nothing by that.
struct Rough {
  // Twice what float32 can move the deviation of all of that weight, and in proportion of less.
  static constexpr float ERROR = 1 << 12;
  i32 weight_bits, bits;

  __device__ explicit Rough(const Open& node)
      : weight_bits(bit_length(node.weight | 1)),
        bits(LABELS ? 0 : target_bits(node.weight, FRACTIONAL)) {}

  __device__ u32 weight(Weight exact) const {
    constexpr i32 BITS = 8 * sizeof(Weight);
    return u32(exact << (BITS - weight_bits) >> (BITS - 31));
  }

  __device__ float target(Target exact) const {
    if (BINARY) return float(exact);
    return float(u32(u64(exact) >> (bits - 24))) * (1.0f / (1 << 24));
  }

  // For sums of weight times target.
  __device__ u32 sum(u32 exact) const { return weight(exact); }
  __device__ u32 sum(u64 exact) const {
    return BINARY ? weight(Weight(exact)) : u32(exact >> (weight_bits + bits - 31));
  }
  __device__ u32 sum(u128 exact) const {
    const i32 shift = weight_bits + bits - 31;
    return u32(shift >= 64 ? exact.high >> (shift - 64)
                           : exact.high << (64 - shift) | exact.low >> shift);
  }

  // An exact score in these units, times the node's weight.
  __device__ float score(double exact) const {
    return float(exact * power2(2 * (31 - weight_bits - bits)));
  }
};
