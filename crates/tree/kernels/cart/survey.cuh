// What a team knows of its rows' ranks in one feature, before it sorts them.
#pragma once
#include "common/column.cuh"
#include "team_sort.cuh"

// Each word is the greatest over the rows, which one instruction finds for a warp.
struct Survey {
  u32 inverted_low, after_high, any_missing;

  // The thread has `held` items, and the rest pose as NaN.
  template <class Team>
  static __device__ __forceinline__ Survey of(const Team& team, const Column& column,
                                              const u32 (&ranks)[ITEMS], u32 held) {
    // Less the rank of NaN, which is the greatest, every other wraps round and NaN is the least.
    u32 low = ~0u, wrapped = 0, missing = 0;
#pragma unroll
    for (u32 i = 0; i < ITEMS; ++i) {
      low = min(low, ranks[i]), wrapped = max(wrapped, ranks[i] - column.missing);
    }
    if (column.has_missing) {
#pragma unroll
      for (u32 i = 0; i < ITEMS; ++i) missing += ranks[i] == column.missing;
    }
    const u32 after_high = wrapped ? wrapped + column.missing + 1 : 0;
    return team.greatest(Survey{~low, after_high, missing > ITEMS - held});
  }

  // The least and the greatest rank, NaN apart. If there are only NaN, `low` is theirs.
  __device__ u32 low() const { return ~inverted_low; }
  __device__ u32 high() const { return max(after_high, 1u) - 1; }
  __device__ bool has_missing() const { return any_missing; }
  __device__ bool varies() const { return low() < high() || (any_missing && after_high); }
};
