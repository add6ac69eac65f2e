// One feature's cells, as ranks among its distinct values.
#pragma once
#include "types.cuh"

struct Column {
  // Starts on a word, and is padded to a whole one.
  u8* ranks;
  float* values;
  // The number of distinct values, which is also the rank of NaN.
  u32 missing;
  // A rank takes 2^shift bytes.
  u16 shift;
  u16 has_missing;

  // Reads the whole word, so that lanes with columns of different widths need no branch.
  __device__ u32 rank(u32 row) const {
    const u64 at = u64(row) << shift;
    const u32 word = __ldg((const u32*)(ranks + (at & ~3ull)));
    return word >> (u32(at) % 4 * 8) & (~0u >> (32 - (8 << shift)));
  }

  __device__ u32 top_rank() const { return missing - !has_missing; }
};
