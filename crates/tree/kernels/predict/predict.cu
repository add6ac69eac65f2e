// Adds what some trees predict to each row's sums, in the trees' order. A thread takes a row.
//
// All threads meet the trees in the same order, so the tree of the moment stays in the cache.
#include "common/elementary.cuh"
#include "common/matrix.cuh"
#include "common/node.cuh"

extern __shared__ __align__(16) unsigned char shared_bytes[];

struct TreeView {
  const Node* nodes;
  const double* details;
};

struct PredictArgs {
  DeviceMatrix matrix;
  const TreeView* trees;
  double* sums;
  u64* first_infinity;
  // For a matrix that came from the host as float32: the features of the wide splits, rising, and
  // for each the low 64 bits of its rows' whole numbers. A fine split's has the bit FINE, and
  // float64.
  const u32* wide_features;
  const u64* wholes;
  // Where a booster's scores start.
  const double* baseline;
  u64 first_row;
  u32 wide_count, rows, features, tree_count, width, classifies;
  // Whether shared memory has room for the block's rows.
  u32 staged;
  // The number of the first of these trees in the model, and how many the model has.
  u32 first_tree, all_trees;
  // How many scores a booster has, and its `Link`. Other models have no scores.
  u32 scores, link;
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
static __device__ __noinline__ bool is_left_exactly(const PredictArgs& args, Node split, u32 row,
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
template <bool ANY_SPECIAL, class Get>
__device__ __forceinline__ Node find_leaf(const PredictArgs& args, TreeView tree, u32 row,
                                          Get get) {
  Node node = tree.nodes[0];
  while (!(node.tag & Node::LEAF)) {
    const float x = get(node.feature());
    const bool below = ANY_SPECIAL && node.tag & Node::WIDE ? is_left_exactly(args, node, row, x)
                                                            : double(x) <= node.value;
    const bool missing_left = node.tag & Node::MISSING_LEFT;
    const bool left = ANY_SPECIAL && node.tag & Node::SUBSET
                          ? node.subset_has(tree.details, x) != missing_left
                          : below || (x != x && missing_left);
    node = tree.nodes[node.link + !left];
  }
  return node;
}

// A booster's trees take turns at its scores. One score at a time stays in a register.
template <bool ANY_SPECIAL, class Get>
__device__ __forceinline__ void add_rounds(const PredictArgs& args, u32 row, double* sums,
                                           Get get) {
  for (u32 turn = 0; turn < min(args.scores, args.tree_count); ++turn) {
    const u32 tree = args.first_tree + turn, score = tree % args.scores;
    double sum = tree == score ? args.baseline[score] : sums[score];
    for (u32 index = turn; index < args.tree_count; index += args.scores) {
      sum += find_leaf<ANY_SPECIAL>(args, args.trees[index], row, get).value;
    }
    sums[score] = sum;
  }
}

template <bool ANY_SPECIAL, class Get>
__device__ __forceinline__ void add_trees(const PredictArgs& args, u32 row, double* sums, Get get) {
  if (args.scores > 0) return add_rounds<ANY_SPECIAL>(args, row, sums, get);
  for (u32 index = 0; index < args.tree_count; ++index) {
    const TreeView tree = args.trees[index];
    const Node node = find_leaf<ANY_SPECIAL>(args, tree, row, get);
    const bool detailed = node.link & Node::DETAILED;
    const double* values = tree.details + node.link % Node::DETAILED + 2;
    if (!args.classifies) {
      sums[0] += node.value;
      for (u32 output = 1; output < args.width; ++output) sums[output] += values[output - 1];
    } else if (detailed) {
      for (u32 at = 0; at < 2 * u32(node.value); at += 2) sums[u32(values[at])] += values[at + 1];
    } else {
      sums[u32(node.value)] += 1.0;
    }
  }
}

// Looks for infinity in rows too wide to stage. Threads take cells, since such rows may be few.
extern "C" __global__ void check_cells(const __grid_constant__ PredictArgs args) {
  const u64 cells = u64(args.rows) * args.features, step = u64(gridDim.x) * blockDim.x;
  for (u64 at = u64(blockIdx.x) * blockDim.x + threadIdx.x; at < cells; at += step) {
    const u64 row = at / args.features;
    const u32 feature = u32(at - row * args.features);
    note_infinity(args.matrix.get(row, feature), args.first_row + row, feature,
                  args.first_infinity);
  }
}

template <bool ANY_SPECIAL>
__device__ __forceinline__ void predict_row(const PredictArgs& args) {
  const u32 row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= args.rows) return;
  float* const cells = (float*)shared_bytes + threadIdx.x;
  double* const sums = args.sums + u64(row) * args.width;
  if (args.staged) {
    for (u32 feature = 0; feature < args.features; ++feature) {
      const float cell = args.matrix.get(row, feature);
      note_infinity(cell, args.first_row + row, feature, args.first_infinity);
      cells[feature * blockDim.x] = cell;
    }
    add_trees<ANY_SPECIAL>(args, row, sums,
                           [&](u32 feature) { return cells[feature * blockDim.x]; });
  } else {
    add_trees<ANY_SPECIAL>(args, row, sums,
                           [&](u32 feature) { return args.matrix.get(row, feature); });
  }
  if (args.first_tree + args.tree_count < args.all_trees) return;
  if (args.scores > 0) return apply_link(args.link, sums, args.width);
  for (u32 channel = 0; channel < args.width; ++channel) sums[channel] /= double(args.all_trees);
}

extern "C" __global__ void predict(const __grid_constant__ PredictArgs args) {
  predict_row<false>(args);
}

extern "C" __global__ void predict_special(const __grid_constant__ PredictArgs args) {
  predict_row<true>(args);
}
