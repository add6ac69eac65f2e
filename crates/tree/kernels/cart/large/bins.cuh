// The bins that a large node's rows are counted into, where they come to one sum.
#pragma once
#include "cart/large/counting.cuh"

constexpr u32 BINS = SUM_BINS, BINS_A_THREAD = BINS / BIN_THREADS;

struct Bin {
  Sums sums;
  u32 rows;

  __device__ Bin operator+(const Bin& other) const {
    return {sums + other.sums, rows + other.rows};
  }
};

// What the block of one span finds. Only bins of values that hold several keys have `targets`.
struct SpanBins {
  Bin bins[BINS];
#if !BINARY
  Extremes targets[BINS];
#endif
};

using Summing = Counting<SpanBins>;

// Once the spans are added up: 2 if the twin with NaN on the left has cuts of its own.
__device__ __forceinline__ u32 sides_of(const Summing& own) {
  return 1 + (own.is_missing(own.used - 1) && own.found->bins[own.used - 1].rows > 0);
}

// This thread's bins, in the order of a task's keys, and their scan.
struct OwnBins {
  u32 first;
  Bin bins[BINS_A_THREAD];
  Scanned<Bin> scanned;

  __device__ __forceinline__ OwnBins(const Summing& own, bool missing_left)
      : first(threadIdx.x * BINS_A_THREAD) {
    Bin mine{};
#pragma unroll
    for (u32 i = 0; i < BINS_A_THREAD; ++i) {
      bins[i] = first + i < own.used ? own.found->bins[own.bin_at(first + i, missing_left)] : Bin{};
      mine = mine + bins[i];
    }
    scanned = BlockTeam().scan(mine, Plus(), Bin{});
  }
};
