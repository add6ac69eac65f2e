// Moves the rows of each task's parent to its children's list. A block of LANES threads takes a
// tile.
//
// Tiles take their places as they come, since no sum depends on the order of the rows.
#pragma once
#include "boost/trees.cuh"
#include "team.cuh"

extern "C" __global__ void __launch_bounds__(LANES)
    partition_rows(const __grid_constant__ GrowArgs args) {
  constexpr u32 EACH = TILE_ROWS / LANES;
  __shared__ u32 starts[2];
  const u32 tree = blockIdx.y, lane = threadIdx.x % 32, below = (1u << lane) - 1;
  const TreeState& state = args.trees[tree];
  Task* const tasks = args.tasks_of(tree);
  for (u32 tile = blockIdx.x; tile < state.tiles; tile += gridDim.x) {
    Task& task = tasks[last_task(tasks, state.tasks,
                                 [&](const Task& own) { return own.first_tile <= tile; })];
    const GrowingNode& parent = args.node(tree, task.parent);
    const bool is_root = task.parent == 0;
    const u32 length = is_root ? args.rows : u32(parent.sums.rows);
    const u32 first = (tile - task.first_tile) * TILE_ROWS + threadIdx.x / 32 * 32 * EACH + lane;
    const u32* const from = args.list(tree, parent.depth) + parent.start;
    const u8* const bins = args.by_column + u64(parent.split.feature) * args.rows;

    u32 rows[EACH], row_bins[EACH], votes[2][EACH], counts[2] = {0, 0};
#pragma unroll
    for (u32 i = 0; i < EACH; ++i) {
      const u32 at = first + 32 * i;
      rows[i] = at >= length                            ? NONE
                : !is_root                              ? from[at]
                : args.rules.draws(args.rows_key(), at) ? at
                                                        : NONE;
    }
#pragma unroll
    for (u32 i = 0; i < EACH; ++i) row_bins[i] = rows[i] == NONE ? 0 : bins[rows[i]];
#pragma unroll
    for (u32 i = 0; i < EACH; ++i) {
      const bool is_left = parent.split.sends_left(row_bins[i]);
      counts[0] += __popc(votes[0][i] = __ballot_sync(ALL_LANES, rows[i] != NONE && is_left));
      counts[1] += __popc(votes[1][i] = __ballot_sync(ALL_LANES, rows[i] != NONE && !is_left));
    }

    // Two lanes find the warp's places within the tile, and two threads the tile's in the children.
    if (threadIdx.x < 2) starts[threadIdx.x] = 0;
    __syncthreads();
    const u32 in_tile = lane < 2 ? atomicAdd(starts + lane, lane ? counts[1] : counts[0]) : 0;
    __syncthreads();
    if (threadIdx.x < 2) starts[lane] = atomicAdd(task.moved + lane, starts[lane]);
    __syncthreads();
    const u32 own_start = lane < 2 ? starts[lane] + in_tile : 0;
    u32* const to = args.list(tree, parent.depth + 1) + parent.start;
    u32 left = from_lane(own_start, 0),
        right = from_lane(own_start, 1) + u32(parent.split.left.rows);
#pragma unroll
    for (u32 i = 0; i < EACH; ++i) {
      if (votes[0][i] >> lane & 1) to[left + __popc(votes[0][i] & below)] = rows[i];
      if (votes[1][i] >> lane & 1) to[right + __popc(votes[1][i] & below)] = rows[i];
      left += __popc(votes[0][i]);
      right += __popc(votes[1][i]);
    }
    __syncthreads();
  }
}
