// What the kernels on bins share, whether a bin holds one sum or a weight for each class.
//
// Each has a block for each span of the chunk. After count_rows, the block of a task's first span
// does the task's work.
#pragma once
#include "cart/large/task.cuh"

// Numbers in shared memory, a word to a row: only 32-bit additions are atomic in hardware there.
template <class T, u32 COUNT>
struct Counters {
  static constexpr u32 WORDS = sizeof(T) / 4;
  u32 words[WORDS][COUNT];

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

// The block's task, and the `Bins` of its span.
template <class Bins>
struct Counting {
  static_assert(sizeof(Bins) <= BINS_BYTES, "the host must allow for this");
  const LargeArgs& args;
  u32 index, span, used;
  Task task;
  Column column;
  Bins* found;

  __device__ explicit Counting(const LargeArgs& args)
      : args(args),
        index(args.span_tasks[args.chunk_start + blockIdx.x]),
        task(args.tasks[index]),
        column(args.batch.column(args.node(task), task.feature)) {
    span = args.chunk_start + blockIdx.x - task.first_span;
    used = bin_count(column, task.shift);
    found = (Bins*)args.bins + blockIdx.x;
  }

  __device__ bool leads_task() const { return args.in_chunk(task.first_span) && span == 0; }

  // Where exact bins are few each has several copies, so that a warp's lanes seldom meet in one.
  __device__ u32 copies() const {
    return task.shift ? 1 : 1 << min(5, bit_length(args.most_bins / used) - 1);
  }

  __device__ u32 bin_of(const Pass& pass, u32 rank) const {
    return RANDOM ? pass.key(rank) : rank == column.missing ? used - 1 : rank >> task.shift;
  }

  __device__ bool is_missing(u32 bin) const {
    return !RANDOM && column.has_missing && bin == used - 1;
  }

  // A task meets the bins in the order of its keys. This is the one at a position in that order.
  __device__ u32 bin_at(u32 position, bool missing_left) const {
    return !missing_left ? position : position == 0 ? used - 1 : position - 1;
  }

  // Takes each thread's best cut between bins. The best of those raises the node's known score, and
  // is the task's answer if each bin holds one key.
  __device__ void report(const Leader& leader, bool is_constant, bool missing_left) const {
    Cut best = Cut::none();
    if (is_constant && task.shift == 0) best.constants = Open::feature_bit(task.feature);
    leader.improve(best);
    best = BlockTeam().reduce(best, Better());
    if (threadIdx.x != 0) return;
    if (task.shift == 0) args.cuts[args.tasks[index + missing_left].first_cut] = best;
    if (best.score > 0.0) {
      atomicMax(&args.nodes[task.node].score, u64(__double_as_longlong(best.score)));
    }
  }

  __device__ double known_score() const {
    return __longlong_as_double(i64(args.nodes[task.node].score));
  }

  // Has the bins at these positions sorted. One thread calls this.
  __device__ void queue_window(Extremes window, u32 rows_before, u32 rows,
                               bool missing_left) const {
    Task& own = args.tasks[index + missing_left];
    own.low = first_key(window.low, missing_left);
    own.high = first_key(window.high + 1, missing_left) - 1;
    own.rows = rows, own.rows_before = rows_before;
    args.allow_for_keys_of(own);
    args.give_tiles(index + missing_left, atomicAdd(&args.totals->tiles, args.tiles_for(own)));
  }

 private:
  __device__ u32 first_key(u32 position, bool missing_left) const {
    if (position == used) return column.top_rank() + 1;
    if (missing_left) return position == 0 ? 0 : ((position - 1) << task.shift) + 1;
    return min(position << task.shift, column.missing);
  }
};
