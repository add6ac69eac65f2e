// The first and last steps for large nodes: list their tasks; then choose, partition and open.
#include "cart/large/task.cuh"

// Few rows get wide bins, since each bin costs about as much as a row. Values need narrower ones
// than classes, for their bounds are looser.
__device__ u32 bin_shift(const Column& column, u32 rows, u32 most_bins) {
  if (RANDOM || column.top_rank() < most_bins || most_bins == 0) return 0;
  constexpr i32 ROW_BITS = LABELS ? 4 : 3;
  const u32 bits = min(bit_length(most_bins - 1), bit_length(rows) - ROW_BITS);
  const u32 shift = bit_length(column.top_rank()) - bits;
  return shift + (bin_count(column, shift) > most_bins);
}

// Calls take(feature, sides for NaN) for this thread's share of the draws that may win, in the
// block's node.
template <class Take>
__device__ void for_each_draw(const LargeArgs& args, const Open& node, Take take) {
  const Batch& batch = args.batch;
  const Screened* const screened = args.screened + u64(blockIdx.x) * args.screens;
  u32 reached = 0;
  for (u32 at = 0; at < args.screens; ++at) reached = max(reached, screened[at].lower);
  const Draws draws(Key{node.key}, batch.features, batch.max_features);
  for (u32 at = threadIdx.x; at < node.end_draw - node.first_draw; at += blockDim.x) {
    if (at / 32 < args.screens && screened[at / 32].uppers[at % 32] < reached) continue;
    const u32 feature = draws.feature(node.first_draw + at);
    if (!node.is_constant(feature))
      take(feature, 1u + (!RANDOM && batch.columns[feature].has_missing));
  }
}

// A block takes a node from the queue. Spans and tiles are numbered within their feature's share.
extern "C" __global__ void list_tasks(const __grid_constant__ LargeArgs args) {
  const BlockTeam team;
  const Batch& batch = args.batch;
  const Open node = batch.large_node(blockIdx.x);
  u32 my_draws = 0, my_tasks = 0;
  for_each_draw(args, node, [&](u32, u32 sides) { ++my_draws, my_tasks += sides; });
  const u32 draws = team.reduce(my_draws, Plus());
  const Scanned<u32> tasks = team.scan(my_tasks, Plus(), 0u);

  const u32 spans = pieces(node.rows, SPAN), tiles = pieces(node.rows, TILE);
  Totals first{};
  if (team.rank == 0) {
    first.tasks = atomicAdd(&args.totals->tasks, tasks.total);
    first.cuts = atomicAdd(&args.totals->cuts, tasks.total * tiles);
    atomicAdd(&args.totals->node_spans, spans);
    atomicAdd(&args.totals->task_spans, draws * spans);
    if (!args.most_bins) atomicAdd(&args.totals->tiles, tasks.total * tiles);
    args.nodes[blockIdx.x] = {{node}, 0, first.cuts, tasks.total * tiles};
  }
  first = team.from_leader(first);
  for (u32 at = team.rank; at < tasks.total * tiles; at += team.size) {
    args.cuts[first.cuts + at] = Cut::none();
  }

  u32 number = tasks.before;
  for_each_draw(args, node, [&](u32 feature, u32 sides) {
    const u32 share = feature % Shares::COUNT;
    Task task{blockIdx.x, feature, 0, atomicAdd(args.shares->task_spans + share, spans)};
    task.extremes = Extremes::none();
    task.shift = bin_shift(batch.columns[feature], node.rows, args.most_bins);
    task.high = RANDOM ? 1 : batch.columns[feature].top_rank();
    task.rows = node.rows;
    if (!args.most_bins) args.allow_for_keys_of(task);
    for (; task.missing_left < sides; ++task.missing_left, ++number) {
      task.first_cut = first.cuts + number * tiles;
      if (!args.most_bins) task.first_tile = atomicAdd(args.shares->tiles + share, tiles);
      args.tasks[first.tasks + number] = task;
    }
  });
}

// Where a feature's share starts. The block has a thread for each share, and all must call this.
__device__ u32 share_start(const u32 (&shares)[Shares::COUNT], u32 feature) {
  __shared__ u32 starts[Shares::COUNT];
  starts[threadIdx.x] = BlockTeam().scan(shares[threadIdx.x], Plus(), 0u).before;
  __syncthreads();
  return starts[feature % Shares::COUNT];
}

// Lays the shares end to end. A thread takes a task.
extern "C" __global__ void place_tasks(const __grid_constant__ LargeArgs args) {
  const u32 index = blockIdx.x * blockDim.x + threadIdx.x, count = args.totals->tasks;
  Task& task = args.tasks[min(index, count - 1)];
  const u32 first_span = share_start(args.shares->task_spans, task.feature);
  const u32 first_tile = args.most_bins ? 0 : share_start(args.shares->tiles, task.feature);
  if (index >= count) return;
  if (!args.most_bins) args.give_tiles(index, first_tile + task.first_tile);
  if (task.missing_left) return;
  const u32 first = task.first_span += first_span, spans = pieces(task.rows, SPAN);
  for (u32 span = 0; span < spans; ++span) args.span_tasks[first + span] = index;
}

// Only for drawn thresholds. A block takes a span of a task.
extern "C" __global__ void __launch_bounds__(THREADS)
    find_extremes(const __grid_constant__ LargeArgs args) {
  Task& task = args.tasks[args.span_tasks[blockIdx.x]];
  const Column column = args.batch.column(args.node(task), task.feature);
  Extremes extremes = Extremes::none();
  const Open& node = args.node(task);
  const u32 start = (blockIdx.x - task.first_span) * SPAN;
#pragma unroll 1
  for (u32 from = start; from < min(node.rows, start + SPAN); from += TILE) {
    Entry entries[ITEMS];
    u32 ranks[ITEMS];
    gather_tile(args.batch, node, column, from, entries, ranks);
#pragma unroll
    for (u32 i = 0; i < ITEMS; ++i) extremes = extremes.with(ranks[i], column);
  }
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
  const Cut best = best_of(team, args.cuts + large.first_cut, large.cuts);
  const Parent parent = choose(team, args.batch, node, best);
  if (team.rank != 0) return;
  large.parent = parent;
  large.spans = pieces(node.rows, SPAN);
  u32* const share = args.shares->node_spans + parent.cut.feature % Shares::COUNT;
  large.first_span = atomicAdd(share, large.spans);
}

// As place_tasks, by the feature that each node is split on. A thread takes a node.
extern "C" __global__ void place_nodes(const __grid_constant__ LargeArgs args) {
  const u32 index = blockIdx.x * blockDim.x + threadIdx.x;
  LargeNode& large = args.nodes[min(index, args.node_count - 1)];
  const u32 first_span = share_start(args.shares->node_spans, large.parent.cut.feature);
  if (index >= args.node_count) return;
  const u32 first = large.first_span += first_span, spans = large.spans;
  for (u32 span = 0; span < spans; ++span) args.span_nodes[first + span] = index;
}

// A block takes a span of a node.
extern "C" __global__ void __launch_bounds__(THREADS)
    move_rows(const __grid_constant__ LargeArgs args) {
  const BlockTeam team;
  LargeNode& large = args.nodes[args.span_nodes[blockIdx.x]];
  Parent& parent = large.parent;
  const Open node = parent.node;
  Rule rule = parent.rule(args.batch);
  rule.narrow(team, SPAN);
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

// A block takes a child. The first also leaves the shares ready for the next level.
extern "C" __global__ void __launch_bounds__(THREADS)
    open_children(const __grid_constant__ LargeArgs args) {
  const Parent parent = args.nodes[blockIdx.x / 2].parent;
  const bool right = blockIdx.x % 2;
  if (const u32 share = threadIdx.x; blockIdx.x == 0 && share < Shares::COUNT) {
    args.shares->task_spans[share] = args.shares->tiles[share] = args.shares->node_spans[share] = 0;
  }
  if (parent.node.rows == 0) return;
  if (!right && threadIdx.x == 0) write_split(args.batch, parent, parent.rule(args.batch));
  open_child(BlockTeam(), args.batch, parent, right);
}
