// Grows a batch with no help from the host: one thread launches what gpu/on_chip.rs and
// gpu/large.rs would, with grids sized from the counts that the last launches left.
//
// A kernel cannot wait for its children. So wherever the host would read a count back,
// `launch_step` ends, and launches itself to run after them. It also does that after each chunk,
// which keeps the pending launches to about 25 however large or deep the trees are.
#include "cart/groups.cuh"
#include "cart/large/task.cuh"
#include "cart/rough.cuh"
#include "radix_launch.cuh"

#define LINKED extern "C" __global__ void
LINKED search_by_block(ChipArgs);
LINKED search_by_warp(ChipArgs);
LINKED split_on_chip(ChipArgs);
LINKED limit_leaves(Batch);
LINKED screen_draws(LargeArgs);
LINKED list_tasks(LargeArgs);
LINKED place_tasks(LargeArgs);
LINKED find_extremes(LargeArgs);
LINKED count_rows(LargeArgs);
LINKED sweep_bins(LargeArgs);
LINKED find_windows(LargeArgs);
LINKED gather_keys(LargeArgs);
LINKED sum_tiles(LargeArgs);
LINKED scan_tiles(LargeArgs);
LINKED sweep_tiles(LargeArgs);
LINKED choose_cuts(LargeArgs);
LINKED place_nodes(LargeArgs);
LINKED move_rows(LargeArgs);
LINKED open_children(LargeArgs);

// Sizes from this one on need a whole block; smaller teams share a block of this many threads.
constexpr u32 FIRST_BLOCK_SIZE = 8, BLOCK_OF_WARPS = 128;

// Reported in place of a CUDA error, whose numbers stay below 1,000.
constexpr u32 TOO_MANY_LEVELS = 1000;

// What the next `launch_step` does.
enum Step : u32 { START_LEVEL, COUNT_CHUNK, SORT_CHUNK };

struct DeviceLaunch {
  LargeArgs large;
  const Column* chip_columns;
  Cut* chip_cuts;
  SortBuffers sort;
  // The host sets this, in its own memory, to end the growth early.
  const volatile u32* stop;
  u32* failure;
  u32 busy_threads, most_parts, chunk_spans, chunk_tiles, tree_slots, max_depth, graded;
  // For a warp's search and for a block's: the rank buffers, and the shared memory of a thread.
  u32 rank_buffers[2], thread_bytes[2];
  u32 step, depth;

  __device__ Launcher launcher() const { return {failure}; }

  __device__ void start_level(const u32 (&counts)[SIZES]) {
    Batch& batch = large.batch;
    const Batch last = batch;
    batch.entries = last.next_entries, batch.next_entries = last.entries;
    batch.queues = last.next_queues, batch.next_queues = const_cast<u32*>(last.queues);
    batch.children_are_leaves = ++depth >= max_depth;
    if (graded) launcher()(limit_leaves, batch, graded, GRADES);
    split_small(counts);
    large.node_count = counts[LARGE];
    if (large.node_count == 0) return;
    *large.totals = {};
    if constexpr (SCREENS && !MONOTONIC) {
      LargeArgs by_row = large;
      by_row.batch.columns = chip_columns;
      if (large.screens)
        launcher()(screen_draws, by_row, large.node_count * large.screens, SCREEN_THREADS);
    }
    launcher()(list_tasks, large, large.node_count, 64);
    go_to(COUNT_CHUNK);
  }

  // Says whether the next step must wait for these launches.
  __device__ bool count_chunk(const Totals& totals) {
    const Launcher launch = launcher();
    if (large.chunk_start == 0) {
      launch(place_tasks, large, pieces(totals.tasks, Shares::COUNT), Shares::COUNT);
      if (RANDOM) launch(find_extremes, large, totals.task_spans, THREADS);
    }
    const bool leaves_windows = large.most_bins && !RANDOM;
    if constexpr (ONE_SUM || BY_CLASS) {
      if (large.most_bins) {
        const u32 spans = chunk(totals.task_spans, chunk_spans, SPAN);
        launch(count_rows, large, spans, THREADS);
        launch(sweep_bins, large, spans, BIN_THREADS);
        if (leaves_windows) launch(find_windows, large, spans, BIN_THREADS);
        if (has_more(totals.task_spans)) return true;
      }
    }
    go_to(SORT_CHUNK);
    return leaves_windows;
  }

  __device__ void sort_chunk(const Totals& totals) {
    const Launcher launch = launcher();
    if (const u32 tiles = chunk(totals.tiles, chunk_tiles, TILE)) {
      launch(gather_keys, large, tiles, THREADS);
      sort.sort(launch, tiles, totals.sort_bits);
      launch(sum_tiles, large, tiles, THREADS);
      launch(scan_tiles, large, tiles, 128);
      launch(sweep_tiles, large, tiles, THREADS, BY_CLASS ? TILE * sizeof(Weight) : 0);
    }
    if (has_more(totals.tiles)) return;
    launch(choose_cuts, large, large.node_count, 128);
    launch(place_nodes, large, pieces(large.node_count, Shares::COUNT), Shares::COUNT);
    launch(move_rows, large, totals.node_spans, THREADS);
    launch(open_children, large, 2 * large.node_count, THREADS);
    go_to(START_LEVEL);
  }

 private:
  __device__ void go_to(Step next) { step = next, large.chunk_start = 0; }

  // Starts a chunk of pieces, and gives the blocks that reach the end of any task that starts in
  // it.
  __device__ u32 chunk(u32 total, u32 length, u32 piece_rows) {
    large.chunk_length = length;
    return min(length + tree_slots / piece_rows, total - large.chunk_start);
  }

  __device__ bool has_more(u32 total) { return (large.chunk_start += large.chunk_length) < total; }

  static __device__ u32 team_size(u32 size) { return pieces(2 << size, ITEMS); }

  static __device__ u32 share_out(ChipArgs& args, u32 from, u32 to, u32 threads, bool search) {
    u32 blocks = 0;
    for (u32 size = 0; size < LARGE; ++size) {
      Group& group = args.groups[size];
      group.first_block = blocks;
      const u32 wanted = pieces(2 << size, search || group.parts > 1 ? ITEMS : SPLIT_ROWS);
      group.team_size = search ? wanted : wanted >= threads ? threads : min(wanted, 32u);
      const u64 teams = u64(group.nodes) * (search ? group.parts : 1);
      if (from <= size && size < to) blocks += (teams * group.team_size + threads - 1) / threads;
    }
    return blocks;
  }

  __device__ void split_small(const u32 (&counts)[SIZES]) const {
    const Launcher launch = launcher();
    ChipArgs args{large.batch, chip_cuts, rank_buffers[1]};
    args.batch.columns = chip_columns;
    for (u32 size = 0, first_cut = 0; size < LARGE; ++size) {
      const u32 spare = busy_threads / team_size(size) / max(counts[size], 1u);
      const u32 parts = min(max(spare, 1u), most_parts);
      args.groups[size] = {0, 0, counts[size], parts, first_cut};
      first_cut += counts[size] * parts;
    }
#pragma unroll 1
    for (u32 size = LARGE - 1; size >= FIRST_BLOCK_SIZE; --size) {
      if (counts[size] == 0) continue;
      const u32 blocks = share_out(args, size, size + 1, team_size(size), true);
      launch(search_by_block, args, blocks, team_size(size), team_size(size) * thread_bytes[1]);
    }
    u32 blocks = share_out(args, 0, FIRST_BLOCK_SIZE, BLOCK_OF_WARPS, true);
    args.rank_buffers = rank_buffers[0];
    launch(search_by_warp, args, blocks, BLOCK_OF_WARPS, BLOCK_OF_WARPS * thread_bytes[0]);
    blocks = share_out(args, 0, LARGE, BLOCK_OF_WARPS, false);
    launch(split_on_chip, args, blocks, BLOCK_OF_WARPS);
  }
};

// One thread. The roots are open when the host launches it.
extern "C" __global__ void launch_step(DeviceLaunch state) {
  if (*state.stop || *state.failure) return;
  if (state.step == START_LEVEL) {
    u32 counts[SIZES], any = 0;
    u32* const next_counts = state.large.batch.next_counts;
    for (u32 size = 0; size < SIZES; ++size) any |= counts[size] = next_counts[size];
    if (any == 0) return;
    // A tree has fewer levels than rows, so only a fault could come this far.
    if (state.depth > state.tree_slots) {
      *state.failure = TOO_MANY_LEVELS;
      return;
    }
    for (u32 size = 0; size < SIZES; ++size) next_counts[size] = 0;
    state.start_level(counts);
  } else {
    const Totals totals = *state.large.totals;
    const bool must_wait = state.step == COUNT_CHUNK && state.count_chunk(totals);
    if (!must_wait) state.sort_chunk(totals);
  }
  state.launcher().afterwards(launch_step, state);
}
