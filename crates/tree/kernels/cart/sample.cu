// Makes each tree's list of rows: draw_rows if there is a bootstrap, mark_rows, a scan, list_rows.
//
// blockIdx.y is the tree. A thread takes one draw, or one row.
#include "common/entry.cuh"
#include "common/random.cuh"

struct SampleArgs {
  TreeState* trees;
  // Running totals of the rows' chances; null if all are equally likely.
  const u64* totals;
  // At most one of these two is set. A stride of 0 shares the array among the trees.
  u32* counts;
  const double* fractions;
  u64 stride;
  // Set if the target is binary.
  const u32* labels;
  // For each tree and row: 1 if the tree has the row. After the scan, the rows before it.
  u32* marks;
  Entry* entries;
  // A tree has room for this many entries.
  u32 rows, draws, slots;

  __device__ u32 count(u32 row) const {
    const u64 at = blockIdx.y * stride + row;
    return counts ? counts[at] : fractions ? fractions[at] > 0.0 : 1;
  }
};

extern "C" __global__ void draw_rows(SampleArgs args) {
  const u32 draw = blockIdx.x * blockDim.x + threadIdx.x;
  if (draw >= args.draws) return;
  const Key key{args.trees[blockIdx.y].bootstrap_key};
  const u32 row = key.row(draw, args.totals, args.rows);
  atomicAdd(args.counts + blockIdx.y * args.stride + row, 1u);
}

extern "C" __global__ void mark_rows(SampleArgs args) {
  const u32 row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row < args.rows) args.marks[u64(blockIdx.y) * args.rows + row] = args.count(row) > 0;
}

extern "C" __global__ void list_rows(SampleArgs args) {
  const u32 row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= args.rows) return;
  TreeState& tree = args.trees[blockIdx.y];
  const u32* marks = args.marks + u64(blockIdx.y) * args.rows;
  const u32 before = marks[row] - marks[0], count = args.count(row);
  if (count > 0 && before < args.slots) {
    args.entries[tree.start + before] = {row, count << 1 | (args.labels ? args.labels[row] : 0)};
  }
  if (row == args.rows - 1) tree.rows = before + (count > 0);
}
