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

  // The twin of `Node::subset_has`.
  __device__ bool subset_has(const double* details, float x) const {
    const u64 bits = u64(__double_as_longlong(value));
    if (!(tag & LISTED)) {
      return x >= 0.0f && x < 64.0f && float(u32(x)) == x && (bits >> u32(x) & 1);
    }
    const double* last_not_above = details + (bits >> 32);
    for (u32 left = u32(bits); left > 1; left -= left / 2) {
      if (last_not_above[left / 2] <= double(x)) last_not_above += left / 2;
    }
    return *last_not_above == double(x);
  }

  // What a leaf predicts for one class or output.
  __device__ double leaf_value(const double* details, bool classifies, u32 channel) const {
    const double* const rest = details + link % DETAILED + 2;
    if (!classifies) return channel == 0 ? value : rest[channel - 1];
    if (!(link & DETAILED)) return u32(value) == channel;
    for (u32 at = 0; at < 2 * u32(value); at += 2) {
      if (u32(rest[at]) == channel) return rest[at + 1];
    }
    return 0.0;
  }
};
