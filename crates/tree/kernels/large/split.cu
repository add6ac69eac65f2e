// The first and last steps for large nodes: list their tasks; then choose, partition and open.
#include "large/task.cuh"

// Few rows get wide bins, since each bin costs about as much as a row.
__device__ u32 bin_shift(u32 top_key, u32 rows) {
  if (top_key < BINS) return 0;
  return bit_length(top_key) - min(bit_length(BINS - 1), bit_length(rows) - 4);
}

// Calls take(feature, missing_left) for this thread's share of the node's tasks.
template <class Take>
__device__ void for_each_task(const Batch& batch, const Open& node, Take take) {
  const Draws draws(Key{node.key}, batch.features, batch.max_features);
  for (u32 draw = node.first_draw + threadIdx.x; draw < node.end_draw; draw += blockDim.x) {
    const u32 feature = draws.feature(draw);
    if (node.is_constant(feature)) continue;
    take(feature, false);
    if (!RANDOM && batch.columns[feature].has_missing) take(feature, true);
  }
}

// A block takes a node from the queue.
extern "C" __global__ void list_tasks(const __grid_constant__ LargeArgs args) {
  const BlockTeam team;
  const Batch& batch = args.batch;
  const Open node = batch.open[batch.queues[batch.queue_starts[LARGE] + blockIdx.x]];
  u32 mine = 0;
  for_each_task(batch, node, [&](u32, u32) { ++mine; });
  const Scanned<u32> tasks = team.scan(mine, Plus(), 0u);

  const u32 spans = pieces(node.rows, SPAN), tiles = pieces(node.rows, TILE);
  Totals first{};
  if (team.rank == 0) {
    first.tasks = atomicAdd(&args.totals->tasks, tasks.total);
    first.cuts = atomicAdd(&args.totals->cuts, tasks.total * tiles);
    first.node_spans = atomicAdd(&args.totals->node_spans, spans);
    first.task_spans = atomicAdd(&args.totals->task_spans, tasks.total * spans);
    args.nodes[blockIdx.x] = {{node}, 0, first.cuts, tasks.total * tiles, first.node_spans};
  }
  first = team.from_leader(first);
  for (u32 at = team.rank; at < tasks.total * tiles; at += team.size) {
    args.cuts[first.cuts + at] = Cut::none();
  }
  for (u32 at = team.rank; at < tasks.total * spans; at += team.size) {
    args.span_tasks[first.task_spans + at] = first.tasks + at / spans;
  }
  for (u32 at = team.rank; at < spans; at += team.size) {
    args.span_nodes[first.node_spans + at] = blockIdx.x;
  }

  u32 number = tasks.before;
  for_each_task(batch, node, [&](u32 feature, u32 missing_left) {
    Task task{blockIdx.x,
              feature,
              missing_left,
              first.task_spans + number * spans,
              first.cuts + number * tiles,
              Extremes::none()};
    task.high = RANDOM ? 1 : batch.columns[feature].top_rank();
    task.rows = node.rows;
    task.shift = bin_shift(task.high, node.rows);
    task.counted = COUNTS && (BINARY || task.shift == 0);
    args.tasks[first.tasks + number] = task;
    if (!task.counted) args.queue_for_sorting(first.tasks + number);
    ++number;
  });
}

// Only for drawn thresholds. A block takes a span of a task.
extern "C" __global__ void __launch_bounds__(THREADS)
    find_extremes(const __grid_constant__ LargeArgs args) {
  Task& task = args.tasks[args.span_tasks[blockIdx.x]];
  const Column column = args.batch.columns[task.feature];
  Extremes extremes = Extremes::none();
  read_span(args.batch, args.node(task), column, blockIdx.x - task.first_span,
            [&](u32, u32, Entry, u32 rank) { extremes = extremes.with(rank, column); });
  extremes = BlockTeam().reduce(extremes, Plus());
  if (threadIdx.x != 0) return;
  atomicMin(&task.extremes.low, extremes.low);
  atomicMax(&task.extremes.high, extremes.high);
}

// A block takes a node.
extern "C" __global__ void __launch_bounds__(THREADS)
    choose_cuts(const __grid_constant__ LargeArgs args) {
  const BlockTeam team;
  LargeNode& large = args.nodes[blockIdx.x];
  const Open node = large.parent.node;
  const Parent parent = choose(team, args.batch, node, args.cuts + large.first_cut, large.cuts);
  if (team.rank == 0) large.parent = parent;
}

// A block takes a span of a node.
extern "C" __global__ void __launch_bounds__(THREADS)
    move_rows(const __grid_constant__ LargeArgs args) {
  const BlockTeam team;
  LargeNode& large = args.nodes[args.span_nodes[blockIdx.x]];
  Parent& parent = large.parent;
  const Open node = parent.node;
  const Rule rule = parent.rule(args.batch);
  const auto claim = [&](Sides more) {
    Sides before{};
    if (team.rank == 0) {
      before = {atomicAdd(&parent.lefts, more.lefts), atomicAdd(&parent.rights, more.rights)};
    }
    return team.from_leader(before);
  };
  const u32 start = (blockIdx.x - large.first_span) * SPAN;
  bool saw_missing = false;
  for (u32 from = start; from < min(node.rows, start + SPAN); from += TILE) {
    saw_missing |= move_entries(team, args.batch, node, rule, from, claim);
  }
  if (team.any(saw_missing) && team.rank == 0) parent.saw_missing = 1;
}

// A block takes a child.
extern "C" __global__ void __launch_bounds__(THREADS)
    open_children(const __grid_constant__ LargeArgs args) {
  const Parent parent = args.nodes[blockIdx.x / 2].parent;
  const bool right = blockIdx.x % 2;
  if (parent.node.rows == 0) return;
  if (!right && threadIdx.x == 0) write_split(args.batch, parent, parent.rule(args.batch));
  open_child(BlockTeam(), args.batch, parent, right);
}
