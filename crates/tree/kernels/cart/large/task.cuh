// Nodes too large for one block, and their tasks.
//
// A level takes these steps, each a few launches for all large nodes of the batch:
//   screen.cu where nodes draw many features, bounds the scores of each, which rules out most
//   split.cu  lists a task for each node, feature and side for NaN, and puts their work in order of
//             feature, so that the column that the blocks are reading stays in the cache
//   count.cu  counts the rows into bins, as one sum or in count_classes.cu by class. With a bin for
//             each key, that settles the task. Otherwise it bounds what each bin could hold, and
//             leaves only a window of keys that can still win. Several outputs of values, and very
//             many classes, go without this step.
//   sort.cu   sorts the rows that are left, and sweeps them a tile at a time
//   split.cu  takes each node's best cut, moves its rows, and opens its children
#pragma once
#include "cart/partition.cuh"
#include "cart/sweep.cuh"
#include "tile.cuh"

// A block reads a node's rows a span at a time.
constexpr u32 THREADS = TILE / ITEMS, SPAN = 4 * TILE;

constexpr u32 BIN_THREADS = 256;

__device__ __forceinline__ u32 pieces(u32 rows, u32 size) { return (rows + size - 1) / size; }

struct LargeNode {
  Parent parent;
  // The bits of the greatest score known so far.
  u64 score;
  // Each of its tasks has one cut for each tile of its rows.
  u32 first_cut, cuts;
  u32 first_span, spans;
};

// A task with NaN on the left comes just after its twin with NaN on the right, and uses its bins.
struct Task {
  u32 node, feature, missing_left, first_span, first_cut;
  Extremes extremes;
  // How many ranks share a bin, as a power of two.
  u32 shift;

  // The window that is sorted: its keys, its rows, and the node's rows ahead of it.
  u32 low, high, rows, rows_before;
  u32 first_tile, gathered;
};

static_assert(sizeof(LargeNode) <= LARGE_RECORD_BYTES && sizeof(Task) <= LARGE_RECORD_BYTES &&
                  sizeof(Carry) <= CARRY_BYTES,
              "the host must allow for these");

// The bits of rough scores, for 32 of a node's draws: one that each cannot pass, and one that some
// cut among them reaches.
struct Screened {
  u32 uppers[32], lower;
};

static_assert(sizeof(Screened) == SCREENED_BYTES, "the host must allow for this");

// What a level has handed out so far.
struct Totals {
  u32 tasks, cuts, node_spans, task_spans, tiles, sort_bits;
};

// The same by feature. Features that are this far apart share a count.
struct Shares {
  static constexpr u32 COUNT = 256;
  u32 task_spans[COUNT], tiles[COUNT], node_spans[COUNT];
};

static_assert(sizeof(Shares) == SHARES_BYTES, "the host must allow for this");

struct LargeArgs {
  Batch batch;
  LargeNode* nodes;
  Task* tasks;
  Cut* cuts;
  Totals* totals;
  // All zero between levels.
  Shares* shares;
  // Who owns each span and each tile.
  u32* span_nodes;
  u32* span_tasks;
  u32* tile_tasks;

  // Scratch memory holds one chunk: the tasks whose first span, or first tile, is in this range.
  u32 chunk_start, chunk_length;
  u8* bins;
  Tile* tiles;
  u32* keys[2];
  u32* slots[2];
  // For each tile and channel: the sum of the rows ahead of it, and of the node.
  Carry* earlier;
  Carry* all;
  Carry* outside;
  u32 channels, node_count;
  // The most bins that a task has, or 0 if its rows are not counted.
  u32 most_bins;

  // Each node has `screens` of these, which may be none. A larger node would hold up its level.
  Screened* screened;
  u32 screens, most_screened_rows;

  __device__ bool in_chunk(u32 first) const { return first - chunk_start < chunk_length; }
  __device__ const Open& node(const Task& task) const { return nodes[task.node].parent.node; }

  // Whole warps must call this.
  __device__ Pass pass(const Task& task) const {
    Pass own(batch.column(node(task), task.feature), Key{node(task).key}, task.feature,
             task.missing_left != 0, task.extremes.low, task.extremes.high);
    own.rule.narrow(BlockTeam(), SPAN);
    return own;
  }

  // Where a task keeps each channel's sum of the rows ahead of its window, or of those behind it.
  __device__ Carry* outside_window(u32 task, bool behind) const {
    return outside + (2 * u64(task) + behind) * channels;
  }

  // A small window still gets a tile for each span, so that as many blocks look for its rows.
  __device__ u32 tiles_for(const Task& task) const {
    return max(pieces(task.rows, TILE), pieces(node(task).rows, SPAN));
  }

  __device__ void give_tiles(u32 index, u32 first) const {
    Task& task = tasks[index];
    const u32 count = tiles_for(task);
    task.first_tile = first;
    for (u32 tile = 0; tile < count; ++tile) tile_tasks[first + tile] = index;
  }

  __device__ void allow_for_keys_of(const Task& task) const {
    atomicMax(&totals->sort_bits, u32(bit_length(task.high - task.low)));
  }
};

// The bins that a column takes: NaN has one of its own, after the others.
__device__ __forceinline__ u32 bin_count(const Column& column, u32 shift) {
  return RANDOM ? 2 : ((column.missing + (1 << shift) - 1) >> shift) + column.has_missing;
}

// Reads this thread's share of the tile that starts at slot `from`.
__device__ __forceinline__ Slots gather_tile(const Batch& batch, const Open& node,
                                             const Column& column, u32 from,
                                             Entry (&entries)[ITEMS], u32 (&ranks)[ITEMS]) {
  const Slots slots{from + threadIdx.x, THREADS, node.rows};
  slots.gather(batch.entries + node.start, column, entries, ranks);
  return slots;
}
