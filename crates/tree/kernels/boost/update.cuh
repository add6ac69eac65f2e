// What begins and ends a round. Real numbers are added in the order of src/numeric/lanes.rs.
#pragma once
#include "boost/loss.cuh"
#include "boost/trees.cuh"
#include "team.cuh"

// The training or the validation rows.
struct RowArgs {
  const u8* by_column;
  const double* targets;
  // Null if all are 1.
  const double* weights;
  double* scores;
  // Null for validation rows.
  double2* slopes;
  // A part for each chunk of: the loss, then each score's sizes of gradients and hessians.
  double* partial_sums;
  u32* leaves;
  Status* status;
  // Null before the first round.
  const GrowingNode* nodes;
  // The quantile of a quantile loss.
  double share;
  u32 kind, measures_loss, rows, width;

  __device__ const GrowingNode& node(u32 tree, u32 number) const {
    return nodes[u64(number) * width + tree];
  }
};

// What a row needs of a node. Its odd number of words spreads the nodes over the banks.
struct Fork {
  u32 goes_left[8], feature, children, padding;
};

// The block finds the leaves of each thread's rows, which are LANES apart from `first` on.
template <u32 EACH>
__device__ __forceinline__ void walk(const RowArgs& args, u32 tree, u32 first, u32 (&at)[EACH]) {
  __shared__ Fork forks[NEAR_NODES];
  __syncthreads();
  for (u32 number = threadIdx.x; number < min(args.status->nodes, NEAR_NODES); number += LANES) {
    const GrowingNode& node = args.node(tree, number);
    for (u32 i = 0; i < 8; ++i) forks[number].goes_left[i] = node.split.goes_left[i];
    forks[number].feature = node.split.feature;
    forks[number].children = node.children;
  }
  __syncthreads();
  const auto bin_of = [&](u32 i, u32 feature) {
    return args.by_column[u64(feature) * args.rows + min(first + i * LANES, args.rows - 1)];
  };
  for (u32 i = 0; i < EACH; ++i) at[i] = 0;
  for (bool goes_on = true; goes_on;) {
    u32 children[EACH], bins[EACH];
    goes_on = false;
#pragma unroll
    for (u32 i = 0; i < EACH; ++i) {
      children[i] = at[i] < NEAR_NODES ? forks[at[i]].children : 0;
      bins[i] = children[i] ? bin_of(i, forks[at[i]].feature) : 0;
    }
#pragma unroll
    for (u32 i = 0; i < EACH; ++i) {
      if (!children[i]) continue;
      at[i] = children[i] + (~forks[at[i]].goes_left[bins[i] / 32] >> bins[i] % 32 & 1);
      goes_on = true;
    }
  }
#pragma unroll
  for (u32 i = 0; i < EACH; ++i) {
    while (at[i] >= NEAR_NODES && args.node(tree, at[i]).children) {
      const GrowingNode& node = args.node(tree, at[i]);
      at[i] = node.children + !node.split.sends_left(bin_of(i, node.split.feature));
    }
  }
}

struct Sizes {
  double gradient, hessian;

  __device__ Sizes operator+(Sizes other) const {
    return {gradient + other.gradient, hessian + other.hessian};
  }
};

// Once all trees are done, adds them to the scores and finds the new slopes. A block takes a chunk.
extern "C" __global__ void __launch_bounds__(LANES)
    update_rows(const __grid_constant__ RowArgs args) {
  constexpr u32 EACH = CHUNK / LANES;
  if (args.status->unfinished != 0) return;
  const BlockTeam block;
  const u32 first = blockIdx.x * CHUNK + threadIdx.x;
  for (u32 tree = 0; args.nodes && tree < args.width; ++tree) {
    u32 leaves[EACH];
    walk(args, tree, first, leaves);
#pragma unroll
    for (u32 i = 0; i < EACH; ++i) {
      const u32 row = first + i * LANES;
      if (row >= args.rows) continue;
      args.scores[place_of(args.width, row, tree)] += args.node(tree, leaves[i]).step;
    }
  }
  Softmax shared[EACH] = {};
  double loss = 0.0;
#pragma unroll
  for (u32 i = 0; i < EACH; ++i) {
    const u32 row = first + i * LANES;
    if (row >= args.rows || args.kind != SOFTMAX) continue;
    const double* const scores = args.scores + place_of(args.width, row, 0);
    shared[i] = Softmax::of(scores, args.width, CHUNK);
    if (!args.measures_loss) continue;
    const double weight = args.weights ? args.weights[row] : 1.0;
    loss += shared[i].loss(scores[u64(args.targets[row]) * CHUNK]) * weight;
  }
  for (u32 score = 0; score < args.width && (args.slopes || args.kind != SOFTMAX); ++score) {
    Sizes sizes{};
#pragma unroll
    for (u32 i = 0; i < EACH; ++i) {
      const u32 row = first + i * LANES;
      if (row >= args.rows) continue;
      const u64 place = place_of(args.width, row, score);
      const double y = args.targets[row], weight = args.weights ? args.weights[row] : 1.0;
      const Terms terms = args.kind == SOFTMAX ? shared[i].terms(score, y, args.scores[place])
                                               : terms_of(args.kind, args.share, y,
                                                          args.scores[place], args.measures_loss);
      const double2 slope = make_double2(terms.gradient * weight, terms.hessian * weight);
      loss += terms.loss * weight;
      sizes = sizes + Sizes{fabs(slope.x), slope.y};
      if (args.slopes) args.slopes[place] = slope;
    }
    if (!args.slopes) continue;
    sizes = block.reduce(sizes, Plus{});
    if (block.rank == 0) {
      args.partial_sums[u64(1 + 2 * score) * gridDim.x + blockIdx.x] = sizes.gradient;
      args.partial_sums[u64(2 + 2 * score) * gridDim.x + blockIdx.x] = sizes.hessian;
    }
  }
  if (!args.measures_loss) return;
  loss = block.reduce(loss, Plus{});
  if (block.rank == 0) args.partial_sums[blockIdx.x] = loss;
}

// Writes each row's leaf in the first tree. A thread takes a row.
extern "C" __global__ void find_leaves(const __grid_constant__ RowArgs args) {
  const u32 row = blockIdx.x * LANES + threadIdx.x;
  u32 leaf[1];
  walk(args, 0, row, leaf);
  if (row < args.rows) args.leaves[row] = leaf[0];
}

__device__ __forceinline__ double total_of(const double* partial_sums, u32 sum, u32 rows) {
  const u32 chunks = (rows + CHUNK - 1) / CHUNK;
  double own = 0.0;
  for (u32 at = threadIdx.x; at < chunks; at += LANES) own += partial_sums[u64(sum) * chunks + at];
  return BlockTeam().reduce(own, Plus{});
}

// One block.
extern "C" __global__ void __launch_bounds__(LANES) sum_loss(const __grid_constant__ RowArgs args) {
  const double loss = total_of(args.partial_sums, 0, args.rows);
  if (threadIdx.x == 0) args.status->losses[args.slopes ? 0 : 1] = loss;
}

// Gives each tree its units, its root, and the task of searching that. A block takes a tree.
extern "C" __global__ void __launch_bounds__(LANES)
    start_trees(const __grid_constant__ GrowArgs args) {
  const u32 tree = blockIdx.x;
  const double gradients = total_of(args.partial_sums, 1 + 2 * tree, args.rows);
  const double hessians = total_of(args.partial_sums, 2 + 2 * tree, args.rows);
  if (threadIdx.x != 0) return;
  if (tree == 0) args.status->unfinished = args.width, args.status->steps = args.status->nodes = 0;
  if (!(gradients < infinity() && hessians < infinity())) args.status->has_diverged = 1;
  GrowingNode root{};
  root.lower = -infinity();
  root.upper = infinity();
  root.key = Key{args.round_key}.at(1 + tree);
  root.parent = NONE;
  root.slot = args.most_slots > 0 ? 0 : NONE;
  args.node(tree, 0) = root;
  args.tasks_of(tree)[0] = {NONE, 0, 1, 0, {0, args.rows}, {0, 0}};
  args.trees[tree] = {args.rules.units(gradients, hessians), 1, 1, 0, 0, 1, 0, args.rows, 0};
}
