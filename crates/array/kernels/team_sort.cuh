// Sorts keys that a team holds in registers, with a bitonic network.
//
// Each thread brings ITEMS keys in any order, and leaves with the sorted positions
// [rank * ITEMS, rank * ITEMS + ITEMS). Pad with the greatest key.
#pragma once
#include "team.cuh"

constexpr u32 ITEMS = 8;

// One of a thread's items. An index that the compiler cannot know would move them out of registers.
template <class T>
__device__ __forceinline__ T item(const T* items, u32 index) {
  T found = items[0];
#pragma unroll
  for (u32 i = 1; i < ITEMS; ++i) found = i == index ? items[i] : found;
  return found;
}

template <class Key>
__device__ __forceinline__ void put_in_order(Key& a, Key& b) {
  const Key low = min(a, b);
  b = max(a, b);
  a = low;
}

// Sorts the thread's own keys, given that they rise and then fall, or fall and then rise.
template <class Key>
__device__ __forceinline__ void merge_in_thread(Key (&keys)[ITEMS]) {
#pragma unroll
  for (u32 step = ITEMS / 2; step > 0; step /= 2) {
#pragma unroll
    for (u32 i = 0; i < ITEMS; ++i) {
      if ((i & step) == 0) put_in_order(keys[i], keys[i + step]);
    }
  }
}

// Batcher's odd-even merge sort.
template <class Key>
__device__ __forceinline__ void sort_in_thread(Key (&keys)[ITEMS]) {
  static_assert(ITEMS == 8, "the network is for eight keys");
  const auto order = [&](u32 a, u32 b) { put_in_order(keys[a], keys[b]); };
  order(0, 1), order(2, 3), order(0, 2), order(1, 3), order(1, 2);
  order(4, 5), order(6, 7), order(4, 6), order(5, 7), order(5, 6);
  order(0, 4), order(1, 5), order(2, 6), order(3, 7), order(2, 4), order(3, 5);
  order(1, 2), order(3, 4), order(5, 6);
}

// Compares each key with one held by the thread at `rank ^ mask`: the same item, or if MIRRORED the
// one at the other end. The earlier thread keeps the lesser.
template <bool MIRRORED, class Team, class Key>
__device__ __forceinline__ void trade(const Team& team, Key (&keys)[ITEMS], u32 mask,
                                      Key* scratch) {
  Key theirs[ITEMS];
  if (Team::SPANS_WARPS && mask >= 32) {
#pragma unroll
    for (u32 i = 0; i < ITEMS; ++i) scratch[i * team.size + team.rank] = keys[i];
    team.sync();
#pragma unroll
    for (u32 i = 0; i < ITEMS; ++i) theirs[i] = scratch[i * team.size + (team.rank ^ mask)];
    team.sync();
  } else {
#pragma unroll
    for (u32 i = 0; i < ITEMS; ++i) theirs[i] = from_partner(keys[i], mask);
  }
  const bool earlier = team.rank < (team.rank ^ mask);
#pragma unroll
  for (u32 i = 0; i < ITEMS; ++i) {
    const Key other = theirs[MIRRORED ? ITEMS - 1 - i : i];
    keys[i] = earlier ? min(keys[i], other) : max(keys[i], other);
  }
}

// Sorts each group of 2 * `step` threads' keys, given that they rise and then fall, or the reverse.
template <class Team, class Key>
__device__ __forceinline__ void team_merge(const Team& team, Key (&keys)[ITEMS], u32 step,
                                           Key* scratch) {
#pragma unroll 1
  for (; step > 0; step /= 2) trade<false>(team, keys, step, scratch);
  merge_in_thread(keys);
}

// A BlockTeam needs shared `scratch` for ITEMS keys a thread; a WarpTeam needs none.
template <class Team, class Key>
__device__ __forceinline__ void team_sort(const Team& team, Key (&keys)[ITEMS], Key* scratch) {
  sort_in_thread(keys);
#pragma unroll 1
  for (u32 sorted = 1; sorted < team.size; sorted *= 2) {
    trade<true>(team, keys, 2 * sorted - 1, scratch);
    team_merge(team, keys, sorted / 2, scratch);
  }
}
