// A node of a finished tree, laid out as src/model/node.rs describes.
#pragma once
#include "types.cuh"

struct __align__(16) Node {
  static constexpr u32 LEAF = 1u << 31, MISSING_LEFT = 1u << 30, DETAILED = 1u << 31, PENDING = ~0u;
  static constexpr u32 WIDE = 1u << 29, NEGATIVE = 1u << 28, SUBSET = 1u << 27, LISTED = 1u << 26;
  static constexpr u32 FINE = LISTED;
  double value;
  u32 tag, link;

  __device__ u32 feature() const { return tag % LISTED; }
};
