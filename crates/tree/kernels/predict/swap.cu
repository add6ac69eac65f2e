// Predicts each row once for each group of features, with that group's taken from another matrix:
// the twin of src/predict/swap.rs.
//
// A thread takes a row, and a row of blocks 64 groups. In each tree, the row's own walk shows which
// groups would turn it off its path. Only those get a walk of their own.
#include "predict/walk.cuh"

struct SwapArgs {
  PredictArgs own;
  RowsView other;
  // Each feature's group, or a number past them all.
  const u32* groups;
  u32 group_count;
};

extern "C" __global__ void predict_swapped(const __grid_constant__ SwapArgs swap) {
  const PredictArgs& args = swap.own;
  const u32 row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= args.x.rows) return;
  float* const cells = (float*)shared_bytes + threadIdx.x;
  if (args.x.staged) {
    args.x.stage(row, cells);
    swap.other.stage(row, cells + args.x.features * blockDim.x);
  }
  const u32 first = 64 * blockIdx.y, count = min(64u, swap.group_count - first);
  double* const sums = (double*)args.results + (u64(row) * swap.group_count + first) * args.width;
  for (u32 index = 0; index < args.tree_count; ++index) {
    const TreeView tree = args.trees[index];
    const auto step = [&](Node node, bool is_swapped) {
      const RowsView& rows = is_swapped ? swap.other : args.x;
      const u32 feature = node.feature();
      const float x = rows.staged ? cells[(is_swapped * rows.features + feature) * blockDim.x]
                                  : rows.matrix.get(row, feature);
      return child_of<true>(rows, tree, node, row, x);
    };
    const auto add = [&](u32 group, Node leaf) {
      add_tree(args, index, leaf, sums + u64(group) * args.width);
    };
    u64 turned = 0;
    Node node = tree.nodes[0];
    while (!(node.tag & Node::LEAF)) {
      const u32 child = step(node, false), group = swap.groups[node.feature()] - first;
      if (group < count && step(node, true) != child) turned |= 1ull << group;
      node = tree.nodes[child];
    }
    for (u32 group = 0; group < count; ++group) {
      if (!(turned >> group & 1)) add(group, node);
    }
    for (; turned; turned &= turned - 1) {
      const u32 group = __ffsll(i64(turned)) - 1;
      for (node = tree.nodes[0]; !(node.tag & Node::LEAF);) {
        node = tree.nodes[step(node, swap.groups[node.feature()] == first + group)];
      }
      add(group, node);
    }
  }
  if (args.first_tree + args.tree_count < args.all_trees) return;
  for (u32 group = 0; group < count; ++group) {
    finish(args, args.all_trees, sums + u64(group) * args.width);
  }
}
