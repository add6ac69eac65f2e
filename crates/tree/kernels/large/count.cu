// Counts a large node's rows into bins by key, which settles most tasks without a sort.
//
// Each kernel has a block for each span of the chunk. After count_rows, the block of a task's first
// span does the task's work, with a few bins to a thread.
#include "large/task.cuh"

struct Bin {
  Sums sums;
  u32 rows;

  __device__ Bin operator+(const Bin& other) const {
    return {sums + other.sums, rows + other.rows};
  }
};

static_assert(BINS * sizeof(Bin) <= BINS_BYTES, "the host must allow for this");

constexpr u32 BINS_A_THREAD = BINS / BIN_THREADS;

// The block's task, and the bins of its span.
struct Counting {
  u32 index, span, used;
  Task task;
  Bin* bins;

  __device__ explicit Counting(const LargeArgs& args)
      : index(args.span_tasks[args.chunk_start + blockIdx.x]), task(args.tasks[index]) {
    span = args.chunk_start + blockIdx.x - task.first_span;
    used = ((RANDOM ? 1 : args.batch.columns[task.feature].top_rank()) >> task.shift) + 1;
    bins = (Bin*)args.bins + u64(blockIdx.x) * BINS;
  }

  __device__ bool applies(const LargeArgs& args) const {
    return task.counted && args.in_chunk(task.first_span);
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
  __shared__ Counters<u32> rows;
  __shared__ Counters<Weight> weights;
  __shared__ Counters<Sum> sums;
  const Counting own(args);
  if (!own.applies(args)) return;
  const Batch& batch = args.batch;
  const Open node = args.node(own.task);
  const Pass pass = args.pass(own.task);
  const Scale scale(batch, node, 0);

  // Where bins are few each has several copies, so that a warp's lanes seldom meet in one.
  const u32 copies = min(32u, BINS >> bit_length(own.used - 1));
  for (u32 at = threadIdx.x; at < own.used * copies; at += THREADS) {
    rows.clear(at), weights.clear(at), sums.clear(at);
  }
  __syncthreads();
  read_span(batch, node, pass.rule.column, own.span, [&](u32, u32, Entry entry, u32 rank) {
    const u32 at = (pass.key(rank) >> own.task.shift) * copies + (threadIdx.x & (copies - 1));
    const Sums row = sums_of(batch.weight(node, entry), scale.target(batch, entry));
    rows.add(at, 1), weights.add(at, row.weight), sums.add(at, row.sum);
  });
  __syncthreads();
  for (u32 bin = threadIdx.x; bin < own.used; bin += THREADS) {
    Bin total{};
    for (u32 copy = 0; copy < copies; ++copy) {
      const u32 at = bin * copies + ((copy + bin) & (copies - 1));
      total = total + Bin{{weights.get(at), sums.get(at)}, rows.get(at)};
    }
    own.bins[bin] = total;
  }
}

// Fills `bins` with this thread's bins, and scans them.
__device__ __forceinline__ Scanned<Bin> scan_bins(const Counting& own, Bin (&bins)[BINS_A_THREAD]) {
  Bin mine{};
#pragma unroll
  for (u32 i = 0; i < BINS_A_THREAD; ++i) {
    const u32 bin = threadIdx.x * BINS_A_THREAD + i;
    bins[i] = bin < own.used ? own.bins[bin] : Bin{};
    mine = mine + bins[i];
  }
  return BlockTeam().scan(mine, Plus(), Bin{});
}

// Scores the cuts between bins. The best raises the node's known gain, and is the task's answer if
// each bin holds one key.
extern "C" __global__ void __launch_bounds__(BIN_THREADS)
    sweep_bins(const __grid_constant__ LargeArgs args) {
  const BlockTeam team;
  const Counting own(args);
  if (!own.applies(args) || own.span != 0) return;
  const Batch& batch = args.batch;
  const Open node = args.node(own.task);
  for (u32 bin = team.rank; bin < own.used && node.rows > SPAN; bin += team.size) {
    Bin total{};
#pragma unroll 4
    for (u32 span = 0; span < pieces(node.rows, SPAN); ++span) {
      total = total + own.bins[u64(span) * BINS + bin];
    }
    own.bins[bin] = total;
  }
  team.sync();
  Bin bins[BINS_A_THREAD];
  const Scanned<Bin> scanned = scan_bins(own, bins);

  // The next bin that holds any rows, after each of this thread's.
  const u32 first = team.rank * BINS_A_THREAD;
  u32 next[BINS_A_THREAD], filled = BINS;
#pragma unroll
  for (i32 i = BINS_A_THREAD - 1; i >= 0; --i) {
    next[i] = filled;
    if (bins[i].rows) filled = first + i;
  }
  const u32 later = team.scan<BACKWARDS>(filled, Least(), BINS).before;

  const Pass pass = args.pass(own.task);
  const Measure measure = batch.measure(node);
  Leader leader(batch, node, pass);
  Bin left = scanned.before;
  bool constant = false;
#pragma unroll
  for (u32 i = 0; i < BINS_A_THREAD; ++i) {
    left = left + bins[i];
    constant |= bins[i].rows == node.rows && own.task.shift == 0;
    const u32 after = min(next[i], later);
    if (bins[i].rows == 0 || !leader.wants(left.rows, first + i, after)) continue;
    const Sums right = scanned.total.sums - left.sums;
    leader.offer(Criterion::score(measure, left.sums, right, 1.0), left.sums, right, first + i,
                 after);
  }
  Cut best = Cut::none();
  if (constant) best.constants = Open::feature_bit(own.task.feature);
  leader.improve(best);
  best = team.reduce(best, Better());
  if (team.rank != 0) return;
  if (own.task.shift == 0) args.cuts[own.task.first_cut] = best;
  const double gain = Criterion::gain(measure, best.score);
  if (gain > 0.0) atomicMax(&args.nodes[own.task.node].gain, u64(__double_as_longlong(gain)));
}

#if BINARY
// Finds the bins that could hold a cut as good as the node's best so far, and queues them for
// sorting.
//
// A cut inside a bin takes some of the bin's weight of each class. Gain is convex in those two, so
// it is greatest at a corner: none or all of each. A cut between two bins is a corner of both, so
// if it wins, both are sorted and it is found there.
extern "C" __global__ void __launch_bounds__(BIN_THREADS)
    find_windows(const __grid_constant__ LargeArgs args) {
  const BlockTeam team;
  const Counting own(args);
  if (!own.applies(args) || own.span != 0 || own.task.shift == 0) return;
  Bin bins[BINS_A_THREAD];
  const Scanned<Bin> scanned = scan_bins(own, bins);
  const Sums all = scanned.total.sums;

  // Rounding moves a gain by less than 1e-12 of the node's weight.
  const Measure measure = args.batch.measure(args.node(own.task));
  const double slack = 1e-10 * real(measure.weight) / measure.weight_factor;
  const double needed = __longlong_as_double(i64(args.nodes[own.task.node].gain)) - slack;
  const auto score = [&](Sums left) {
    const bool is_cut = left.weight != 0 && left.weight != all.weight;
    return is_cut ? Criterion::score(measure, left, all - left, 1.0) : 0.0;
  };

  const u32 first = team.rank * BINS_A_THREAD;
  Extremes window = Extremes::none();
  Sums left = scanned.before.sums;
  double at_start = score(left);
#pragma unroll
  for (u32 i = 0; i < BINS_A_THREAD; ++i) {
    if (bins[i].rows == 0) continue;
    const Sums ones{bins[i].sums.sum, bins[i].sums.sum}, zeros = bins[i].sums - ones;
    const double at_end = score(left + bins[i].sums);
    const Greatest greater;
    const double bound =
        greater(greater(at_start, at_end), greater(score(left + ones), score(left + zeros)));
    if (Criterion::gain(measure, bound) >= needed) window = window + Extremes{first + i, first + i};
    left = left + bins[i].sums;
    at_start = at_end;
  }
  window = team.reduce(window, Plus());
  if (window.low > window.high) return;

  Bin before{}, after{};
#pragma unroll
  for (u32 i = 0; i < BINS_A_THREAD; ++i) {
    if (first + i < window.low) before = before + bins[i];
    if (first + i > window.high) after = after + bins[i];
  }
  before = team.reduce(before, Plus());
  after = team.reduce(after, Plus());
  if (team.rank != 0) return;
  Task& task = args.tasks[own.index];
  task.low = window.low << task.shift;
  task.high = min(task.high, ((window.high + 1) << task.shift) - 1);
  task.rows -= before.rows + after.rows;
  task.rows_before = before.rows;
  task.before = before.sums;
  task.after = after.sums;
  args.queue_for_sorting(own.index);
}
#endif
