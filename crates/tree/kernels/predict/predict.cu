// Adds what some trees predict to each row's sums, in the trees' order, or notes each row's leaves.
// A thread takes a row.
//
// All threads meet the trees in the same order, so the tree of the moment stays in the cache.
#include "common/random.cuh"
#include "predict/walk.cuh"

// The rows whose leaves lie together, one tree's after another's. The same as in src/predict/.
constexpr u32 TILE_ROWS = 2048;

template <bool ANY_SPECIAL, class Get>
__device__ __forceinline__ Node find_leaf(const PredictArgs& args, TreeView tree, u32 row, Get get,
                                          u32& place) {
  Node node = tree.nodes[place = 0];
  while (!(node.tag & Node::LEAF)) {
    node = tree.nodes[place = child_of<ANY_SPECIAL>(args.x, tree, node, row, get(node.feature()))];
  }
  return node;
}

// A booster's trees take turns at its scores. One score at a time stays in a register.
template <bool ANY_SPECIAL, class Get>
__device__ __forceinline__ void add_rounds(const PredictArgs& args, u32 row, double* sums,
                                           Get get) {
  for (u32 turn = 0, place; turn < min(args.scores, args.tree_count); ++turn) {
    const u32 tree = args.first_tree + turn, score = tree % args.scores;
    double sum = tree == score ? args.baseline[score] : sums[score];
    for (u32 index = turn; index < args.tree_count; index += args.scores) {
      sum += find_leaf<ANY_SPECIAL>(args, args.trees[index], row, get, place).value;
    }
    sums[score] = sum;
  }
}

__device__ __forceinline__ u32* word_of(const PredictArgs& args, u32 tree, u32 row) {
  return args.drawn + u64(tree) * ((args.x.rows + 31) / 32) + row / 32;
}

__device__ __forceinline__ bool has_drawn(const PredictArgs& args, u32 tree, u32 row) {
  return args.drawn && *word_of(args, tree, row) >> row % 32 & 1;
}

// Reads the cells of the thread's row: from shared memory if they are staged, else from the matrix.
template <bool STAGED>
struct Row {
  const RowsView& x;
  u32 number;

  __device__ float* cells() const { return (float*)shared_bytes + threadIdx.x; }

  __device__ float operator()(u32 feature) const {
    return STAGED ? cells()[feature * blockDim.x] : x.matrix.get(number, feature);
  }
};

// Gives `Work::run` the thread's row.
template <class Work>
__device__ __forceinline__ void with_row(const PredictArgs& args) {
  const u32 number = blockIdx.x * blockDim.x + threadIdx.x;
  if (number >= args.x.rows) return;
  if (!args.x.staged) return Work::run(args, number, Row<false>{args.x, number});
  const Row<true> row{args.x, number};
  args.x.stage(number, row.cells());
  Work::run(args, number, row);
}

template <bool ANY_SPECIAL>
struct AddTrees {
  template <class Get>
  static __device__ __forceinline__ void run(const PredictArgs& args, u32 row, Get get) {
    double* const sums = (double*)args.results + u64(row) * args.width;
    if (args.scores > 0) add_rounds<ANY_SPECIAL>(args, row, sums, get);
    for (u32 index = 0, place; index < args.tree_count && args.scores == 0; ++index) {
      if (has_drawn(args, args.first_tree + index, row)) continue;
      const TreeView tree = args.trees[index];
      add_leaf(args, tree, find_leaf<ANY_SPECIAL>(args, tree, row, get, place), sums);
    }
    if (args.first_tree + args.tree_count < args.all_trees) return;
    u32 trees = args.all_trees;
    for (u32 tree = 0; args.drawn && tree < args.all_trees; ++tree) {
      trees -= has_drawn(args, tree, row);
    }
    finish(args, trees, sums);
  }
};

struct FindLeaves {
  template <class Get>
  static __device__ __forceinline__ void run(const PredictArgs& args, u32 row, Get get) {
    const u32 first = row - row % TILE_ROWS, rows = min(TILE_ROWS, args.x.rows - first);
    u32* const places = (u32*)args.results + u64(first) * args.all_trees + row % TILE_ROWS;
    for (u32 index = 0, place; index < args.tree_count; ++index) {
      find_leaf<true>(args, args.trees[index], row, get, place);
      places[u64(args.first_tree + index) * rows] = place;
    }
  }
};

extern "C" __global__ void predict(const __grid_constant__ PredictArgs args) {
  with_row<AddTrees<false>>(args);
}

extern "C" __global__ void predict_special(const __grid_constant__ PredictArgs args) {
  with_row<AddTrees<true>>(args);
}

// For too few rows to fill the device. A team of `row_threads` takes a row, and each of them a
// tree. The first then adds up the leaves in the trees' order.
extern "C" __global__ void predict_few(const __grid_constant__ PredictArgs args) {
  const u32 size = args.row_threads, own = threadIdx.x % size;
  Node* const leaves = (Node*)shared_bytes + (threadIdx.x - own);
  const Row<false> row{args.x, (blockIdx.x * blockDim.x + threadIdx.x) / size};
  const bool exists = row.number < args.x.rows;
  double* const sums = (double*)args.results + u64(row.number) * args.width;
  const auto meet = [&] { size > 32 ? __syncthreads() : __syncwarp(); };
  for (u32 first = 0, place; first < args.tree_count; first += size) {
    const u32 count = exists ? min(size, args.tree_count - first) : 0;
    if (own < count)
      leaves[own] = find_leaf<true>(args, args.trees[first + own], row.number, row, place);
    meet();
    for (u32 at = 0; at < count && own == 0; ++at) add_tree(args, first + at, leaves[at], sums);
    meet();
  }
  const bool ends = args.first_tree + args.tree_count == args.all_trees;
  if (exists && ends && own == 0) finish(args, args.all_trees, sums);
}

extern "C" __global__ void find_leaves(const __grid_constant__ PredictArgs args) {
  with_row<FindLeaves>(args);
}

// Looks for infinity in rows too wide to stage. Threads take cells, since such rows may be few.
extern "C" __global__ void check_cells(const __grid_constant__ RowsView x) {
  const u64 cells = u64(x.rows) * x.features, step = u64(gridDim.x) * blockDim.x;
  for (u64 at = u64(blockIdx.x) * blockDim.x + threadIdx.x; at < cells; at += step) {
    const u64 row = at / x.features;
    const u32 feature = u32(at - row * x.features);
    note_infinity(x.matrix.get(row, feature), x.first_row + row, feature, x.first_infinity);
  }
}

struct DrawArgs {
  PredictArgs own;
  // Each tree's bootstrap key, and what `Key::row` takes.
  const u64 *keys, *totals;
  u32 all_rows, draws;
};

// Sets the bits of the drawn rows. A thread takes a draw, and a row of blocks some of the trees.
extern "C" __global__ void mark_drawn(const __grid_constant__ DrawArgs args) {
  const u32 draw = blockIdx.x * blockDim.x + threadIdx.x;
  for (u32 tree = blockIdx.y; tree < args.own.all_trees && draw < args.draws; tree += gridDim.y) {
    const u64 row =
        Key{args.keys[tree]}.row(draw, args.totals, args.all_rows) - args.own.x.first_row;
    if (row < args.own.x.rows) atomicOr(word_of(args.own, tree, u32(row)), 1u << row % 32);
  }
}
