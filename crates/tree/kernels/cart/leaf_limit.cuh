// Ends growth that `max_leaf_nodes` would undo.
//
// Best-first growth reaches a split only after all those above it. So the splits that it keeps are
// those for which the least gain on their path is greatest. Each tree counts its splits by that
// gain, in *grades* of an eighth of an octave below the root's. Once the first grades hold enough
// splits, a node of a later one stays a leaf. The host makes the exact choice among the rest.
#pragma once
#include "cart/batch.cuh"

// That of a split of `node` which gains so much.
__device__ __forceinline__ u32 grade_of(const Batch& batch, const Open& node, double gain) {
  if (node.place == 0) return 0;
  const auto bits = [](double own) { return max(__double_as_longlong(own), 0ll); };
  const i64 below = bits(batch.gains[2 * u64(batch.trees[node.tree].start)]) - bits(gain);
  return u32(min(max(below >> 49, i64(node.grade)), i64(GRADES - 1)));
}

// For a block with a thread for each grade.
__device__ __forceinline__ void find_last_grade(const Batch& batch, u32 tree) {
  const u32 own = batch.grade_counts[u64(tree) * GRADES + threadIdx.x];
  const u32 before = BlockTeam().scan(own, Plus(), 0u).before;
  if (before < batch.most_splits && before + own >= batch.most_splits) {
    batch.trees[tree].last_grade = threadIdx.x;
  }
}
