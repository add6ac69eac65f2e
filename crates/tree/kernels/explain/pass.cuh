// What the kernels for SHAP values are given.
#pragma once
#include "common/node.cuh"

constexpr u32 THREADS = 128, POINTS = 4, NO_SLOT = ~0u;

// These four are explained in src/explain/.
struct Step {
  double from, to;
  u32 node, slot_and_kind;
};

struct Point {
  double t, rest, weight;
};

struct Channel {
  double mean, unit;
  u32 own, first_sum, partner;
};

struct Pass {
  Point points[POINTS];
  Channel channel;
  u32 tour, is_deep;
};

struct TourView {
  const Node* nodes;
  const double* details;
  const Step* steps;
  // The column in each slot, and the slot of each split.
  const u32 *columns, *node_slots;
  u32 step_count, slots;
};

struct ShapArgs {
  // The rows of one input after another.
  const float *cells, *background;
  const TourView* tours;
  const Pass* passes;
  i64* sums;
  // Each block's slots or forks; null if they are in shared memory.
  u8* scratch;
  u64 first_tile;
  u32 rows, background_rows, most_slots, classifies;
};

__device__ __forceinline__ bool goes_right(const TourView& tour, Node split, float cell) {
  const bool missing_left = split.tag & Node::MISSING_LEFT;
  return split.tag & Node::SUBSET ? split.subset_has(tour.details, cell) == missing_left
                                  : double(cell) > split.value || (cell != cell && !missing_left);
}

__device__ __forceinline__ void add_to_sum(const ShapArgs& args, const Channel& channel, u32 column,
                                           u32 row, double value) {
  i64* const sum = args.sums + u64(channel.first_sum + column) * args.rows + row;
  atomicAdd((u64*)sum, u64(i64(value * channel.unit)));
}
