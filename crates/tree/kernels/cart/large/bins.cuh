// The bins that a large node's rows are counted into.
//
// Each kernel on bins has a block for each span of the chunk. After count_rows, the block of a
// task's first span does the task's work, with a few bins to a thread.
#pragma once
#include "cart/large/task.cuh"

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
        column(args.batch.column(args.node(task), task.feature)) {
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
