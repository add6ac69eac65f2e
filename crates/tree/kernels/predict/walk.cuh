// What the kernels that send rows down the trees share.
#pragma once
#include "common/elementary.cuh"
#include "common/matrix.cuh"
#include "common/node.cuh"

extern __shared__ __align__(16) unsigned char shared_bytes[];

struct TreeView {
  const Node* nodes;
  const double* details;
};

struct RowsView {
  DeviceMatrix matrix;
  u64* first_infinity;
  // For a matrix that came from the host as float32: the features of the wide splits, rising, and
  // for each the low 64 bits of its rows' whole numbers. A fine split's has the bit FINE, and
  // float64.
  const u32* wide_features;
  const u64* wholes;
  u64 first_row;
  u32 wide_count, rows, features;
  // Whether shared memory has room for the block's rows.
  u32 staged;

  // Copies a row to the thread's own `cells`, which are a block's threads apart.
  __device__ void stage(u32 row, float* cells) const {
    for (u32 feature = 0; feature < features; ++feature) {
      const float cell = matrix.get(row, feature);
      note_infinity(cell, first_row + row, feature, first_infinity);
      cells[feature * blockDim.x] = cell;
    }
  }
};

struct PredictArgs {
  RowsView x;
  const TreeView* trees;
  // What the kernel gives for the rows.
  u8* results;
  // Where a booster's scores start.
  const double* baseline;
  // Out of bag: for each tree of the model, a bit for each row that it drew, in whole words.
  u32* drawn;
  u32 tree_count, width, classifies;
  // The number of the first of these trees in the model, and how many the model has.
  u32 first_tree, all_trees;
  // How many scores a booster has, and its `Link`. Other models have no scores.
  u32 scores, link;
  // The threads that share a row's trees: a power of two.
  u32 row_threads;
};

// In the order of `Link` in src/model/sum.rs.
enum Link : u32 { IDENTITY, EXP, LOGISTIC, DOUBLE_LOGISTIC, SOFTMAX };

// The twin of `Sum::apply_link`.
static __device__ __noinline__ void apply_link(u32 link, double* row, u32 width) {
  if (link == EXP) {
    row[0] = exponential(row[0]);
  } else if (link == SOFTMAX) {
    double top = row[0], total = 0.0;
    for (u32 at = 0; at < width; ++at) top = row[at] > top ? row[at] : top;
    for (u32 at = 0; at < width; ++at) total += row[at] = exponential(row[at] - top);
    for (u32 at = 0; at < width; ++at) row[at] /= total;
  } else if (link != IDENTITY) {
    const Chances chances(link == LOGISTIC ? row[0] : 2.0 * row[0]);
    row[0] = chances.first;
    row[1] = chances.second;
  }
}

// The twin of `Node::goes_right_exactly` in src/model/node.rs, for a wide or a fine split.
static __device__ __noinline__ bool is_left_exactly(const RowsView& args, Node split, u32 row,
                                                    float x) {
  const u64 size = u64(__double_as_longlong(split.value));
  const bool negative = split.tag & Node::NEGATIVE, is_fine = split.tag & Node::FINE;
  const float rounded = is_fine ? float(split.value) : negative ? -float(size) : float(size);
  if (x != rounded) return x < rounded;
  const u32 feature = split.feature(), wanted = feature | (split.tag & Node::FINE);
  u32 slot = 0;
  while (slot < args.wide_count && args.wide_features[slot] != wanted) ++slot;
  const u64* const sent = slot < args.wide_count ? args.wholes + u64(slot) * args.rows : nullptr;
  if (is_fine) {
    return (sent ? __longlong_as_double(i64(sent[row])) : args.matrix.get_real(row, feature)) <=
           split.value;
  }
  const u64 whole = sent ? sent[row] : args.matrix.get_whole(row, feature);
  // The two round to the same float32, so their low bits tell their difference.
  return i64(whole - (negative ? 0 - size : size)) <= 0;
}

// With ANY_SPECIAL, splits may be wide or on a subset.
template <bool ANY_SPECIAL>
__device__ __forceinline__ u32 child_of(const RowsView& rows, TreeView tree, Node node, u32 row,
                                        float x) {
  const bool below = ANY_SPECIAL && node.tag & Node::WIDE ? is_left_exactly(rows, node, row, x)
                                                          : double(x) <= node.value;
  const bool missing_left = node.tag & Node::MISSING_LEFT;
  const bool left = ANY_SPECIAL && node.tag & Node::SUBSET
                        ? node.subset_has(tree.details, x) != missing_left
                        : below || (x != x && missing_left);
  return node.link + !left;
}

// Adds what a leaf of a tree or forest predicts.
__device__ __forceinline__ void add_leaf(const PredictArgs& args, TreeView tree, Node leaf,
                                         double* sums) {
  const double* values = tree.details + leaf.link % Node::DETAILED + 2;
  if (!args.classifies) {
    sums[0] += leaf.value;
    for (u32 output = 1; output < args.width; ++output) sums[output] += values[output - 1];
  } else if (leaf.link & Node::DETAILED) {
    for (u32 at = 0; at < 2 * u32(leaf.value); at += 2) sums[u32(values[at])] += values[at + 1];
  } else {
    sums[u32(leaf.value)] += 1.0;
  }
}

// Adds the leaf that a row reaches in the tree at `index`, of any kind of model.
__device__ __forceinline__ void add_tree(const PredictArgs& args, u32 index, Node leaf,
                                         double* sums) {
  if (args.scores == 0) return add_leaf(args, args.trees[index], leaf, sums);
  const u32 number = args.first_tree + index, score = number % args.scores;
  sums[score] = (number == score ? args.baseline[score] : sums[score]) + leaf.value;
}

// Turns the sums over so many `trees` into a prediction.
__device__ __forceinline__ void finish(const PredictArgs& args, u32 trees, double* sums) {
  if (args.scores > 0) return apply_link(args.link, sums, args.width);
  for (u32 channel = 0; channel < args.width; ++channel) sums[channel] /= double(trees);
}
