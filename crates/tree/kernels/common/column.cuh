// One feature's cells, as ranks among its distinct values.
#pragma once
#include "types.cuh"

struct __align__(8) Column {
  // The first row's. Ranks are aligned, and the whole word that holds one may be read.
  u8* ranks;
  float* values;
  // The number of distinct values, which is also the rank of NaN.
  u32 missing;
  // The bytes from one row's rank to the next's.
  u16 stride;
  // A rank takes 2^shift bytes.
  u8 shift;
  u8 has_missing;

  // Ranks are read as whole words, so that lanes with columns of different widths need no branch.
  __device__ const u32* word(u32 row) const {
    return (const u32*)(u64(ranks + u64(row) * stride) & ~3ull);
  }

  __device__ u32 rank_in(u32 word, u32 row) const {
    return word >> (u32(u64(ranks)) + row * stride) % 4 * 8 & (~0u >> (32 - (8 << shift)));
  }

  __device__ u32 rank(u32 row) const { return rank_in(__ldg(word(row)), row); }

  __device__ void set_rank(u32 row, u32 rank) const {
    u8* const at = ranks + u64(row) * stride;
    if (shift == 0) *at = u8(rank);
    if (shift == 1) *(u16*)at = u16(rank);
    if (shift == 2) *(u32*)at = rank;
  }

  __device__ u32 top_rank() const { return missing - !has_missing; }
};
