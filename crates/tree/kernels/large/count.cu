// Counts a large node's rows into bins by key, which settles most tasks without a sort.
//
// Each kernel has a block for each span of the chunk. After count_rows, the block of a task's first
// span does the task's work, with a few bins to a thread.
#include "large/bound.cuh"
#include "large/task.cuh"

struct Bin {
  Sums sums;
  u32 rows;

  __device__ Bin operator+(const Bin& other) const {
    return {sums + other.sums, rows + other.rows};
  }
};

// What the block of one span finds. Only bins of values that hold several keys have `targets`.
struct SpanBins {
  Bin bins[BINS];
#if !BINARY
  Extremes targets[BINS];
#endif
};

static_assert(sizeof(SpanBins) <= BINS_BYTES, "the host must allow for this");

constexpr u32 BINS_A_THREAD = BINS / BIN_THREADS;

// The block's task, and the bins of its span.
struct Counting {
  u32 index, span, used;
  Task task;
  Column column;
  SpanBins* found;

  __device__ explicit Counting(const LargeArgs& args)
      : index(args.span_tasks[args.chunk_start + blockIdx.x]),
        task(args.tasks[index]),
        column(args.batch.columns[task.feature]) {
    span = args.chunk_start + blockIdx.x - task.first_span;
    used = bin_count(column, task.shift);
    found = (SpanBins*)args.bins + blockIdx.x;
  }

  // Once the spans are added up: 2 if the twin with NaN on the left has cuts of its own.
  __device__ u32 sides() const {
    return 1 + (!RANDOM && column.has_missing && found->bins[used - 1].rows > 0);
  }

  // A task meets the bins in the order of its keys. This is the one at a position in that order.
  __device__ u32 bin_at(u32 position, bool missing_left) const {
    return !missing_left ? position : position == 0 ? used - 1 : position - 1;
  }

  __device__ u32 first_key(u32 position, bool missing_left) const {
    if (position == used) return column.top_rank() + 1;
    if (missing_left) return position == 0 ? 0 : ((position - 1) << task.shift) + 1;
    return min(position << task.shift, column.missing);
  }
};

// Numbers in shared memory, a word to a row: only 32-bit additions are atomic in hardware there.
template <class T>
struct Counters {
  static constexpr u32 WORDS = sizeof(T) / 4;
  u32 words[WORDS][BINS];

  __device__ void clear(u32 at) {
    for (u32 word = 0; word < WORDS; ++word) words[word][at] = 0;
  }

  __device__ void add(u32 at, T value) {
    u32 parts[WORDS], carry = 0;
    memcpy(parts, &value, sizeof(T));
#pragma unroll
    for (u32 word = 0; word < WORDS; ++word) {
      const u32 part = parts[word] + carry;
      carry = part < carry;
      if (part != 0) carry = atomicAdd(&words[word][at], part) + part < part;
    }
  }

  __device__ T get(u32 at) const {
    u32 parts[WORDS];
    for (u32 word = 0; word < WORDS; ++word) parts[word] = words[word][at];
    T value;
    memcpy(&value, parts, sizeof(T));
    return value;
  }
};

extern "C" __global__ void __launch_bounds__(THREADS, 2)
    count_rows(const __grid_constant__ LargeArgs args) {
  // For values with whole weights, these come to all the 48 KiB that a kernel may declare.
  __shared__ Counters<u32> rows;
  __shared__ Counters<Weight> weights;
  __shared__ Counters<Sum> sums;
#if !BINARY
  __shared__ u32 least[BINS], greatest[BINS];
#endif
  const Counting own(args);
  if (!args.in_chunk(own.task.first_span)) return;
  const Batch& batch = args.batch;
  const Open node = args.node(own.task);
  const Pass pass = args.pass(own.task);
  const Scale scale(batch, node, 0);

  // Where exact bins are few each has several copies, so that a warp's lanes seldom meet in one.
  const u32 copies = own.task.shift ? 1 : min(32u, BINS >> bit_length(own.used - 1));
  for (u32 at = threadIdx.x; at < own.used * copies; at += THREADS) {
    rows.clear(at), weights.clear(at), sums.clear(at);
#if !BINARY
    least[at] = ~0u, greatest[at] = 0;
#endif
  }
  __syncthreads();
  const u32 end = min(node.rows, (own.span + 1) * SPAN);
#pragma unroll 1
  for (u32 from = own.span * SPAN; from < end; from += TILE) {
    // Every read is asked for before the first addition waits for one.
    Entry entries[ITEMS];
    u32 ranks[ITEMS];
    const auto holds = gather_tile(batch, node, own.column, from, entries, ranks);
    Weight row_weights[ITEMS];
    Target targets[ITEMS];
#pragma unroll
    for (u32 i = 0; i < ITEMS; ++i) {
      row_weights[i] = batch.weight(node, entries[i]), targets[i] = scale.target(batch, entries[i]);
    }
#pragma unroll
    for (u32 i = 0; i < ITEMS; ++i) {
      if (!holds(i)) continue;
      const u32 bin = RANDOM                           ? pass.key(ranks[i])
                      : ranks[i] == own.column.missing ? own.used - 1
                                                       : ranks[i] >> own.task.shift;
      const u32 at = bin * copies + (threadIdx.x & (copies - 1));
      const Sums row = sums_of(row_weights[i], targets[i]);
      rows.add(at, 1), weights.add(at, row.weight), sums.add(at, row.sum);
#if !BINARY
      if (own.task.shift == 0) continue;
      const u32 rough = u32(targets[i] >> dropped_bits(node.weight));
      atomicMin(least + at, rough), atomicMax(greatest + at, rough);
#endif
    }
  }
  __syncthreads();
  for (u32 bin = threadIdx.x; bin < own.used; bin += THREADS) {
    Bin total{};
    for (u32 copy = 0; copy < copies; ++copy) {
      const u32 at = bin * copies + ((copy + bin) & (copies - 1));
      total = total + Bin{{weights.get(at), sums.get(at)}, rows.get(at)};
    }
    own.found->bins[bin] = total;
#if !BINARY
    if (own.task.shift) own.found->targets[bin] = {least[bin], greatest[bin]};
#endif
  }
}

// Leaves the task's totals in the bins of its first span.
__device__ __forceinline__ void add_spans(const Counting& own) {
  const u32 spans = pieces(own.task.rows, SPAN);
  for (u32 bin = threadIdx.x; bin < own.used && spans > 1; bin += blockDim.x) {
    Bin total{};
#pragma unroll 4
    for (u32 span = 0; span < spans; ++span) total = total + own.found[span].bins[bin];
    own.found->bins[bin] = total;
#if !BINARY
    if (own.task.shift == 0) continue;
    Extremes targets = Extremes::none();
#pragma unroll 4
    for (u32 span = 0; span < spans; ++span) targets = targets + own.found[span].targets[bin];
    own.found->targets[bin] = targets;
#endif
  }
  __syncthreads();
}

// This thread's bins, in the order of a task's keys, and their scan.
struct OwnBins {
  u32 first;
  Bin bins[BINS_A_THREAD];
  Scanned<Bin> scanned;

  __device__ __forceinline__ OwnBins(const Counting& own, bool missing_left)
      : first(threadIdx.x * BINS_A_THREAD) {
    Bin mine{};
#pragma unroll
    for (u32 i = 0; i < BINS_A_THREAD; ++i) {
      bins[i] = first + i < own.used ? own.found->bins[own.bin_at(first + i, missing_left)] : Bin{};
      mine = mine + bins[i];
    }
    scanned = BlockTeam().scan(mine, Plus(), Bin{});
  }
};

// Scores the cuts between bins. The best raises the node's known score, and is the task's answer if
// each bin holds one key.
__device__ __forceinline__ void sweep_side(const LargeArgs& args, const Counting& own, u32 side) {
  const BlockTeam team;
  const Task& task = args.tasks[own.index + side];
  const Open node = args.node(task);
  const OwnBins mine(own, side);

  // The next bin that holds any rows, after each of this thread's.
  u32 next[BINS_A_THREAD], filled = BINS;
#pragma unroll
  for (i32 i = BINS_A_THREAD - 1; i >= 0; --i) {
    next[i] = filled;
    if (mine.bins[i].rows) filled = mine.first + i;
  }
  const u32 later = team.scan<BACKWARDS>(filled, Least(), BINS).before;

  const Pass pass = args.pass(task);
  const Measure measure = args.batch.measure(node);
  Leader leader(args.batch, node, pass);
  Bin left = mine.scanned.before;
  bool constant = false;
#pragma unroll
  for (u32 i = 0; i < BINS_A_THREAD; ++i) {
    left = left + mine.bins[i];
    constant |= mine.bins[i].rows == node.rows && task.shift == 0;
    const u32 at = mine.first + i, after = min(next[i], later);
    if (mine.bins[i].rows == 0 || !leader.wants(left.rows, at, after)) continue;
    const Sums right = mine.scanned.total.sums - left.sums;
    leader.offer(Criterion::score(measure, left.sums, right, 1.0), left.sums, right, at, after);
  }
  Cut best = Cut::none();
  if (constant) best.constants = Open::feature_bit(task.feature);
  leader.improve(best);
  best = team.reduce(best, Better());
  if (team.rank != 0) return;
  if (task.shift == 0) args.cuts[task.first_cut] = best;
  if (best.score > 0.0) {
    atomicMax(&args.nodes[task.node].score, u64(__double_as_longlong(best.score)));
  }
}

extern "C" __global__ void __launch_bounds__(BIN_THREADS)
    sweep_bins(const __grid_constant__ LargeArgs args) {
  const Counting own(args);
  if (!args.in_chunk(own.task.first_span) || own.span != 0) return;
  add_spans(own);
#pragma unroll 1
  for (u32 side = 0; side < own.sides(); ++side) sweep_side(args, own, side);
}

// Finds the bins that could hold a cut as good as the node's best so far, and queues them for
// sorting. A cut between two bins is a corner of both, so if it wins, both are sorted and it is
// found there.
__device__ __forceinline__ void find_window(const LargeArgs& args, const Counting& own, u32 side) {
  const BlockTeam team;
  const OwnBins mine(own, side);
  const Sums all = mine.scanned.total.sums;
  const Measure measure = args.batch.measure(args.node(own.task));
  const double known = __longlong_as_double(i64(args.nodes[own.task.node].score));
  const double needed = known - score_slack(measure);
  const auto score = [&](Sums left) {
    return corner_score(measure, mass_of(left), mass_of(all - left));
  };

  Extremes window = Extremes::none();
  Sums left = mine.scanned.before.sums;
  double at_start = mine.first < own.used ? score(left) : 0.0;
#pragma unroll
  for (u32 i = 0; i < BINS_A_THREAD; ++i) {
    if (mine.bins[i].rows == 0) continue;
    const u32 at = mine.first + i, bin = own.bin_at(at, side);
    const Sums sums = mine.bins[i].sums, through = left + sums;
#if BINARY
    const Parts parts(sums);
#else
    const Parts parts(measure, sums, own.found->targets[bin]);
#endif
    const bool is_missing = own.column.has_missing && bin == own.used - 1;
    const double inside = is_missing ? 0.0 : inner_score(measure, left, parts, all - through);
    const double at_end = score(through);
    if (at_start >= needed || inside >= needed || at_end >= needed) {
      window = window + Extremes{at, at};
    }
    left = through, at_start = at_end;
  }
  window = team.reduce(window, Plus());
  if (window.low > window.high) return;

  Bin before{}, after{};
#pragma unroll
  for (u32 i = 0; i < BINS_A_THREAD; ++i) {
    if (mine.first + i < window.low) before = before + mine.bins[i];
    if (mine.first + i > window.high) after = after + mine.bins[i];
  }
  before = team.reduce(before, Plus());
  after = team.reduce(after, Plus());
  if (team.rank != 0) return;
  Task& task = args.tasks[own.index + side];
  task.low = own.first_key(window.low, side);
  task.high = own.first_key(window.high + 1, side) - 1;
  task.rows -= before.rows + after.rows;
  task.rows_before = before.rows;
  task.before = before.sums;
  task.after = after.sums;
  args.allow_for_keys_of(task);
  args.give_tiles(own.index + side, atomicAdd(&args.totals->tiles, args.tiles_for(task)));
}

extern "C" __global__ void __launch_bounds__(BIN_THREADS)
    find_windows(const __grid_constant__ LargeArgs args) {
  const Counting own(args);
  if (RANDOM || !args.in_chunk(own.task.first_span) || own.span != 0 || own.task.shift == 0) return;
#pragma unroll 1
  for (u32 side = 0; side < own.sides(); ++side) find_window(args, own, side);
}
