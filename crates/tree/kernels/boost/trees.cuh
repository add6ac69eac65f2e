// The state of a round's trees, one for each score, which all grow at once.
//
// A step splits some nodes of each tree: partition_rows, count_rows, search_bins, select_splits. A
// row of blocks takes a tree, and does nothing once that is done.
#pragma once
#include "boost/split.cuh"

// The rows whose losses or gradients a block of LANES threads adds up.
constexpr u32 CHUNK = 1024, LANES = 256;
// The rows that a block moves at once.
constexpr u32 TILE_ROWS = 2048;
// Adding a histogram to global memory takes about as long as counting this many rows.
constexpr u32 FLUSH_ROWS = 1024;
// A kernel that goes through a tree keeps this many of its first nodes in shared memory.
constexpr u32 NEAR_NODES = 512;
// A histogram has for each feature its bins' gradients, then their hessians, then their rows.
constexpr u32 FEATURE_WORDS = 3 * BINS;

// Where a row's score or slope lies: the twin of `place` in src/train/boost/rows.rs.
__device__ __forceinline__ u64 place_of(u32 width, u32 row, u32 score) {
  return (u64(row / CHUNK) * width + score) * CHUNK + row % CHUNK;
}

struct Status {
  // The sums of the training and of the validation rows' losses.
  double losses[2];
  // The trees that are not done, and the most steps and nodes that any has taken.
  u32 unfinished, steps, nodes;
  u32 has_diverged;
};

struct TreeState {
  Units units;
  // How many nodes and slots are in use, and how many nodes have a split that is not yet made.
  u32 nodes, slots, open;
  // Up to this node, every split has been made.
  u32 cursor;
  // This step's tasks, none if the tree is done, their tiles, and the length of their line.
  u32 tasks, tiles, line;
  u32 steps;
};

// Finds the splits of two siblings, or of the root.
struct Task {
  // NONE for the root.
  u32 parent, first_node;
  // A bit for each side whose rows are counted. The other is the parent less that.
  u32 counted;
  // Where its work starts among the tree's tiles, and each side's on the line of rows to count.
  u32 first_tile, line[2];
  // The rows that have been moved to each side.
  u32 moved[2];
};

// A split that the best-first order has yet to come to.
struct Waiting {
  double gain;
  u32 node, children;
};

struct GrowArgs {
  Rules rules;
  const Feature* features;
  // The training rows' bins: by feature, and by group of features and then by row.
  const u8* by_column;
  const u8* by_group;
  const double2* slopes;
  // For each of the sums that update_rows makes, its part in every chunk.
  const double* partial_sums;
  // The twins of `Interactions`; null for no constraints.
  const u32* group_starts;
  const u32* groups;

  Status* status;
  // The rest have a part for each tree. The trees' nodes take turns, so that all those in use lie
  // at the front.
  TreeState* trees;
  GrowingNode* nodes;
  Task* tasks;
  // The nodes that are about to be split, and room to put splits in order.
  u32* chosen;
  Waiting* waiting;
  // Two lists of rows. Nodes of even depth use the first, except the root, which has all rows.
  u32* lists;
  // A histogram for each side of each task, all zero between steps, and one for each slot.
  i64* counts;
  i64* slots;
  // The best split on each feature for each side of each task.
  Split* splits;

  u64 round_key;
  u32 rows, feature_count, width;
  u32 most_tasks, most_slots, most_waiting;

  __device__ GrowingNode& node(u32 tree, u32 number) const {
    return nodes[u64(number) * width + tree];
  }
  __device__ Task* tasks_of(u32 tree) const { return tasks + u64(tree) * most_tasks; }
  __device__ u32* list(u32 tree, u32 depth) const {
    return lists + (u64(tree) * 2 + depth % 2) * rows;
  }
  __device__ u64 side_start(u32 tree, u32 task, u32 side) const {
    return ((u64(tree) * most_tasks + task) * 2 + side) * feature_count;
  }
  __device__ i64* counts_of(u32 tree, u32 task, u32 side, u32 feature) const {
    return counts + (side_start(tree, task, side) + feature) * FEATURE_WORDS;
  }
  __device__ i64* slot(u32 tree, u32 slot, u32 feature) const {
    return slots + ((u64(tree) * most_slots + slot) * feature_count + feature) * FEATURE_WORDS;
  }
  __device__ u64 rows_key() const { return Key{round_key}.at(0); }
};

// The last of `count` tasks that `is_reached` accepts. It accepts the first ones only.
template <class IsReached>
__device__ __forceinline__ u32 last_task(const Task* tasks, u32 count, IsReached is_reached) {
  u32 last = 0;
  for (; count > 1; count -= count / 2) {
    if (is_reached(tasks[last + count / 2])) last += count / 2;
  }
  return last;
}

// Marks a split on a feature that its node may not use.
constexpr u32 FORBIDDEN = ~0u;
