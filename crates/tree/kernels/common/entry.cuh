// The lists of rows that trees grow from.
#pragma once
#include "types.cuh"

// The twin of `Entry` in src/data/entry.rs.
struct __align__(8) Entry {
  u32 row, packed;

  __device__ u32 count() const { return packed >> 1; }
  __device__ u32 binary_label() const { return packed & 1; }
};

// One tree of a batch. Its entries start at `start`, and its nodes at twice that.
struct TreeState {
  u64 root_key, bootstrap_key;
  double min_leaf_weight, min_gain;
  u32 start, rows;
  u32 has_pending_leaves, last_grade;
};
