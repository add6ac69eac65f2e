// Adds the rows of each task's counted sides to their histograms. GROUP is how many features fit in
// shared memory, and WORDS is 3 if every hessian is 1, and otherwise 5.
//
// All the rows that a tree counts in a step form one line, of which each block takes an equal
// stretch for one group of features. A thread takes a row. The lanes of a warp each go through its
// features in another order, so that they meet in no bank.
#include "boost/trees.cuh"

extern __shared__ __align__(16) unsigned char shared_bytes[];

// Shared memory has one plane for each word: the rows, and the halves of the gradients and
// hessians.
constexpr u32 PLANE = BINS * GROUP, ROW_WORDS = GROUP / 4;

struct __align__(GROUP < 16 ? 8 : 16) RowBins {
  u32 words[ROW_WORDS];

  // Puts word `i ^ mask` at `i`, without the local memory that a variable index would need.
  __device__ void shuffle(u32 mask) {
#pragma unroll
    for (u32 bit = 1; bit < ROW_WORDS; bit *= 2) {
#pragma unroll
      for (u32 i = 0; i < ROW_WORDS; ++i) {
        if (i & bit) continue;
        const u32 first = words[i], second = words[i | bit];
        words[i] = mask & bit ? second : first;
        words[i | bit] = mask & bit ? first : second;
      }
    }
  }
};

// Shared memory has no fast 64-bit atomics, so the halves are added apart, with a carry.
__device__ __forceinline__ void add_halves(u32* low, u64 term) {
  const u32 before = atomicAdd(low, u32(term));
  atomicAdd(low + PLANE, u32(term >> 32) + (before + u32(term) < before));
}

__device__ __forceinline__ u64 read_halves(const u32* low) { return u64(low[PLANE]) << 32 | *low; }

extern "C" __global__ void __launch_bounds__(1024)
    count_rows(const __grid_constant__ GrowArgs args) {
  u32* const planes = (u32*)shared_bytes;
  const u32 tree = blockIdx.y, groups = (args.feature_count + GROUP - 1) / GROUP;
  const u32 group = blockIdx.x % groups, blocks = gridDim.x / groups;
  const u32 features = min(u32(GROUP), args.feature_count - group * GROUP);
  const TreeState state = args.trees[tree];
  const u32 stretch = max((state.line + blocks - 1) / blocks, FLUSH_ROWS);
  const u32 begin = blockIdx.x / groups * stretch, end = min(begin + stretch, state.line);
  if (begin >= end) return;

  const Task* const tasks = args.tasks_of(tree);
  const RowBins* const bins = (const RowBins*)args.by_group + u64(group) * args.rows;
  const u32 turn = threadIdx.x % GROUP;
  u32 at = 2 * last_task(tasks, state.tasks, [&](const Task& own) { return own.line[0] <= begin; });
  for (; at < 2 * state.tasks && tasks[at / 2].line[at % 2] < end; ++at) {
    const Task& task = tasks[at / 2];
    const u32 side = at % 2, start = task.line[side];
    if (!(task.counted >> side & 1)) continue;
    const GrowingNode& node = args.node(tree, task.first_node + side);
    const bool is_root = task.parent == NONE;
    const u32 from = max(begin, start) - start;
    const u32 to = min(end - start, is_root ? args.rows : u32(node.sums.rows));
    if (from >= to) continue;

    for (u32 i = threadIdx.x; i < WORDS * PLANE / 4; i += blockDim.x) ((uint4*)planes)[i] = {};
    __syncthreads();
    const u32* const list = args.list(tree, node.depth) + node.start;
    for (u32 place = from + threadIdx.x; place < to; place += blockDim.x) {
      const u32 row = is_root ? place : list[place];
      if (is_root && !args.rules.draws(args.rows_key(), row)) continue;
      RowBins own = bins[row];
      const double2 slope = args.slopes[place_of(args.width, row, tree)];
      const u64 gradient = u64(i64(slope.x * state.units.gradient));
      const u64 hessian = u64(i64(slope.y * state.units.hessian));
      own.shuffle(turn / 4);
#pragma unroll
      for (u32 step = 0; step < GROUP; ++step) {
        const u32 feature = step ^ turn, bin = own.words[step / 4] >> feature % 4 * 8 & 255;
        if (feature >= features) continue;
        u32* const cell = planes + bin * GROUP + feature;
        atomicAdd(cell, 1u);
        add_halves(cell + PLANE, gradient);
        if (WORDS == 5) add_halves(cell + 3 * PLANE, hessian);
      }
    }
    __syncthreads();

    // Four neighbours take four bins of a feature, which are one sector in global memory.
    for (u32 i = threadIdx.x; i < PLANE; i += blockDim.x) {
      const u32 feature = i / 4 % GROUP, bin = i / (4 * GROUP) * 4 + i % 4;
      const u32* const cell = planes + bin * GROUP + feature;
      const u64 rows = *cell;
      if (rows == 0) continue;
      u64* const out = (u64*)args.counts_of(tree, at / 2, side, group * GROUP + feature) + bin;
      atomicAdd(out, read_halves(cell + PLANE));
      atomicAdd(out + BINS,
                WORDS == 5 ? read_halves(cell + 3 * PLANE) : rows * u64(state.units.hessian));
      atomicAdd(out + 2 * BINS, rows);
    }
    __syncthreads();
  }
}
