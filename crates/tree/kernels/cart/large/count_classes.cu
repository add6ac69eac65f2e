// The kernels of count.cu, for classes that are kept apart.
//
// A span's bins are a table, with a line for each class of each output and then one for the rows.
// sweep_bins leaves the whole task's running sums in the table of its first span.
#include "cart/large/counting.cuh"

constexpr u32 CELLS = BINS_BYTES / sizeof(Weight);

struct ClassBins {
  Weight cells[CELLS];
};

using Classing = Counting<ClassBins>;

extern "C" __global__ void __launch_bounds__(THREADS, 2)
    count_rows(const __grid_constant__ LargeArgs args) {
  __shared__ Counters<Weight, CELLS> counters;
  const Classing own(args);
  if (!args.in_chunk(own.task.first_span)) return;
  const Batch& batch = args.batch;
  const Open node = args.node(own.task);
  const Pass pass = args.pass(own.task);
  const u32 copies = own.copies(), line = own.used * copies;
  for (u32 at = threadIdx.x; at < (args.channels + 1) * line; at += THREADS) counters.clear(at);
  __syncthreads();
  const u32 end = min(node.rows, (own.span + 1) * SPAN);
#pragma unroll 1
  for (u32 from = own.span * SPAN; from < end; from += TILE) {
    Entry entries[ITEMS];
    u32 places[ITEMS];
    const auto holds = gather_tile(batch, node, own.column, from, entries, places);
    Weight weights[ITEMS];
#pragma unroll
    for (u32 i = 0; i < ITEMS; ++i) {
      weights[i] = batch.weight(node, entries[i]);
      places[i] = own.bin_of(pass, places[i]) * copies + (threadIdx.x & (copies - 1));
    }
    for (u32 output = 0; output < batch.output_count(); ++output) {
      const u32 first = MANY_OUTPUTS ? batch.first_channels[output] : 0;
      u32 labels[ITEMS];
#pragma unroll
      for (u32 i = 0; i < ITEMS; ++i) labels[i] = batch.label(entries[i], output);
#pragma unroll
      for (u32 i = 0; i < ITEMS; ++i) {
        if (holds(i)) counters.add((first + labels[i]) * line + places[i], weights[i]);
      }
    }
#pragma unroll
    for (u32 i = 0; i < ITEMS; ++i) {
      if (holds(i)) counters.add(args.channels * line + places[i], 1);
    }
  }
  __syncthreads();
  for (u32 cell = threadIdx.x; cell < (args.channels + 1) * own.used; cell += THREADS) {
    Weight total = 0;
    for (u32 copy = 0; copy < copies; ++copy) {
      total += counters.get(cell * copies + ((copy + cell) & (copies - 1)));
    }
    own.found->cells[cell] = total;
  }
}

// Reads a task's running sums in the order of its keys.
struct Running {
  const Classing& own;
  bool missing_left;

  __device__ Weight all(u32 line) const { return through(line, own.used); }

  // The sum of the bins ahead of a position.
  __device__ Weight ahead(u32 line, u32 position) const {
    if (!missing_left || position == 0) return through(line, position);
    return through(line, position - 1) + all(line) - through(line, own.used - 1);
  }

  __device__ u32 rows_ahead(u32 position) const { return u32(ahead(own.args.channels, position)); }
  __device__ u32 rows_at(u32 position) const {
    return rows_ahead(position + 1) - rows_ahead(position);
  }

  __device__ Weight weight_ahead(u32 position) const {
    Weight sum = 0;
    for (u32 line = 0; line < own.args.batch.first_channels[1]; ++line)
      sum += ahead(line, position);
    return sum;
  }

  // 2 if the twin with NaN on the left has cuts of its own.
  static __device__ u32 sides(const Classing& own) {
    return 1 + (own.is_missing(own.used - 1) && Running{own, false}.rows_at(own.used - 1) > 0);
  }

 private:
  __device__ Weight through(u32 line, u32 bins) const {
    return bins ? own.found->cells[line * own.used + bins - 1] : 0;
  }
};

__device__ __forceinline__ void make_running_sums(const Classing& own) {
  const u32 spans = pieces(own.task.rows, SPAN), lines = own.args.channels + 1;
  for (u32 cell = threadIdx.x; cell < lines * own.used && spans > 1; cell += BIN_THREADS) {
    Weight total = 0;
#pragma unroll 8
    for (u32 span = 0; span < spans; ++span) total += own.found[span].cells[cell];
    own.found->cells[cell] = total;
  }
  __syncthreads();
  // A warp takes a line, and each lane ITEMS bins at a time.
  const WarpTeam lanes(32);
  for (u32 line = threadIdx.x / 32; line < lines; line += BIN_THREADS / 32) {
    Weight* const cells = own.found->cells + line * own.used;
    Weight before = 0;
    for (u32 from = 0; from < own.used; from += 32 * ITEMS) {
      const u32 first = from + lanes.rank * ITEMS;
      Weight running[ITEMS], mine = 0;
#pragma unroll
      for (u32 i = 0; i < ITEMS; ++i)
        running[i] = mine += first + i < own.used ? cells[first + i] : 0;
      const Scanned<Weight> scanned = lanes.scan(mine, Plus(), Weight(0));
#pragma unroll
      for (u32 i = 0; i < ITEMS; ++i) {
        if (first + i < own.used) cells[first + i] = before + scanned.before + running[i];
      }
      before += scanned.total;
    }
  }
  __syncthreads();
}

__device__ __forceinline__ void sweep_side(const LargeArgs& args, const Classing& own, u32 side) {
  const Batch& batch = args.batch;
  const Open node = args.node(own.task);
  const Pass pass = args.pass(args.tasks[own.index + side]);
  const Measure measure = batch.measure(node);
  const Running running{own, side != 0};
  Leader leader(batch, node, pass);
  bool is_constant = false;
  for (u32 at = threadIdx.x; at < own.used; at += BIN_THREADS) {
    const u32 rows = running.rows_at(at);
    is_constant |= rows == node.rows;
    if (rows == 0 || !leader.wants(running.rows_ahead(at + 1), at, at + 1)) continue;
    double score = 0.0;
    Sums left, right;
    for (u32 output = 0; output < batch.output_count(); ++output) {
      Term whole{};
      left = right = {};
      for (u32 line = batch.first_channels[output]; line < batch.first_channels[output + 1];
           ++line) {
        const Weight all = running.all(line), ahead = running.ahead(line, at + 1);
        left = left + Sums{ahead, Criterion::term(measure, ahead)};
        right = right + Sums{all - ahead, Criterion::term(measure, all - ahead)};
        whole = whole + Criterion::term(measure, all);
      }
      score = score + Criterion::class_score(measure, left, right, whole);
    }
    leader.offer(score, left, right, at, at + 1);
  }
  // The cut lies before the next bin that holds any rows.
  while (leader.next > 0 && running.rows_at(leader.next) == 0) ++leader.next;
  own.report(leader, is_constant, side);
}

extern "C" __global__ void __launch_bounds__(BIN_THREADS)
    sweep_bins(const __grid_constant__ LargeArgs args) {
  const Classing own(args);
  if (!own.leads_task()) return;
  make_running_sums(own);
#pragma unroll 1
  for (u32 side = 0; side < Running::sides(own); ++side) sweep_side(args, own, side);
}

// At least the score of each cut inside the bin at a position, or at its ends.
//
// A score is a sum of one part for each class. A part grows with the difference between the two
// sides' shares of its class, so it is greatest where that class's rows come first, or last.
__device__ __forceinline__ double most_score(const Measure& node, const Running& running, u32 at) {
  const Classing& own = running.own;
  const Weight start = running.weight_ahead(at), end = running.weight_ahead(at + 1);
  const auto part = [&](Weight weight, Weight ahead, Weight all) {
    if (weight == 0 || weight == node.weight) return 0.0f;
    return Criterion::class_part({float(weight), float(ahead)},
                                 {float(node.weight - weight), float(all - ahead)});
  };
  // There is no cut among NaN, nor after them.
  const bool is_missing = own.is_missing(own.bin_at(at, running.missing_left));
  double sum = 0.0;
  for (u32 line = 0; line < own.args.channels; ++line) {
    const Weight all = running.all(line), ahead = running.ahead(line, at);
    const Weight inside = is_missing ? 0 : running.ahead(line, at + 1) - ahead;
    sum += fmaxf(part(start + inside, ahead + inside, all),
                 part(is_missing ? start : end - inside, ahead, all));
  }
  // Rounding takes less than half of this from an output's parts.
  const double slack = 1e-5 * real(node.weight) * own.args.batch.output_count();
  return (sum + slack) * Criterion::part_unit(node);
}

// As in window.cuh.
__device__ __forceinline__ void find_window(const LargeArgs& args, const Classing& own, u32 side) {
  const Measure measure = args.batch.measure(args.node(own.task));
  const Running running{own, side != 0};
  const double known = own.known_score();
  Extremes window = Extremes::none();
  for (u32 at = threadIdx.x; at < own.used; at += BIN_THREADS) {
    if (running.rows_at(at) > 0 && most_score(measure, running, at) >= known) {
      window = window + Extremes{at, at};
    }
  }
  window = BlockTeam().reduce(window, Plus());
  if (window.low > window.high) return;
  for (u32 line = threadIdx.x; line < args.channels; line += BIN_THREADS) {
    args.outside_window(own.index + side, false)[line] = running.ahead(line, window.low);
    args.outside_window(own.index + side, true)[line] =
        running.all(line) - running.ahead(line, window.high + 1);
  }
  if (threadIdx.x != 0) return;
  const u32 rows_before = running.rows_ahead(window.low);
  own.queue_window(window, rows_before, running.rows_ahead(window.high + 1) - rows_before, side);
}

extern "C" __global__ void __launch_bounds__(BIN_THREADS)
    find_windows(const __grid_constant__ LargeArgs args) {
  const Classing own(args);
  if (RANDOM || !own.leads_task() || own.task.shift == 0) return;
#pragma unroll 1
  for (u32 side = 0; side < Running::sides(own); ++side) find_window(args, own, side);
}
