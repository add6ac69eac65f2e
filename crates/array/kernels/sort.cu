// A radix sort of many segments, from the most significant digit down.
//
// A level cuts each long segment into 256 buckets: count_spans, a scan of the counts laid out as in
// radix_sort.cu, and scatter_spans. A block takes one span of a segment, a tile at a time, and
// waits for no other block. Buckets that are still long are the next level's segments, and the
// others are finished on chip. Bits that all of a segment's keys share are skipped.
//
// Defines: those of sort_args.cuh and scan.cu.
#include "finish.cuh"
#include "scan.cu"

// Wide enough for a place in the longest segment.
using Count = SCAN_ITEM;

// The top byte of a segment's unsorted bits.
__device__ __forceinline__ CodeDigit top_digit(const Order& order, u32 left) {
  return {order, left > RADIX_BITS ? left - RADIX_BITS : 0};
}

// This block's part of its segment.
struct Span {
  Segment segment;
  u32 number, len;
  u64 offset;

  __device__ explicit Span(const SortArgs& args)
      : segment(args.segments[args.owners[blockIdx.x]]), number(blockIdx.x - segment.first_span) {
    offset = u64(number) * args.span;
    len = u32(min(segment.len - offset, u64(args.span)));
  }

  // Where a span's count of this thread's digit lies.
  __device__ u64 count_index(u32 span) const {
    return u64(segment.first_span) * MAX_DIGITS + u64(threadIdx.x) * segment.spans + span;
  }
};

// A thread reads one offset, and notes if it is wrong.
extern "C" __global__ void check_offsets(SortArgs args) {
  const u64 at = u64(blockIdx.x) * blockDim.x + threadIdx.x;
  if (at > args.rows) return;
  const u64 offset = args.offset(at);
  const bool follows = at == 0 ? offset == 0 : args.offset(at - 1) <= offset;
  const bool fits = at == args.rows ? offset == args.len : offset <= args.len;
  if (!follows || !fits) atomicMax(&args.sizes->wrong_offset, ~at);
}

// A thread lists one of the caller's segments, unless it is short.
extern "C" __global__ void list_segments(SortArgs args) {
  const u64 at = u64(blockIdx.x) * blockDim.x + threadIdx.x;
  const bool exists = at < args.rows && args.sizes->wrong_offset == 0;
  const u64 start = exists ? args.offset(at) : 0, len = exists ? args.offset(at + 1) - start : 0;
  if (len > SHORT) args.enqueue(start, len, 8 * sizeof(KEY), INPUT);
  const u32 longest = BlockTeam().reduce(len > SHORT ? 0 : u32(len), Greatest());
  if (threadIdx.x == 0 && longest > 0) atomicMax(&args.sizes->longest_short, u64(longest));
}

// Reads a span's keys. Writes how many have each digit, and notes the bits in which they differ.
extern "C" __global__ void __launch_bounds__(RADIX_THREADS, 4) count_spans(SortArgs args) {
  const Span span(args);
  const CodeDigit digit = top_digit(args.order, span.segment.bits);
  const KEY* segment = args.keys_on(span.segment.side) + span.segment.start;
  const Code first = code_of(args.order, segment[0]);
  DigitCounter counter(RADIX_BITS);
  Code varying = 0;
  for (u32 done = 0; done < span.len && span.segment.bits > 0; done += TILE) {
    const u32 rows = span.len - done;
    KEY keys[RADIX_ITEMS];
    load_for_counting(segment + span.offset + done, rows, keys);
    counter.add(keys, rows, digit);
#pragma unroll
    for (u32 i = 0; i < RADIX_ITEMS; i++) {
      if (i * RADIX_THREADS + threadIdx.x < rows) varying |= code_of(args.order, keys[i]) ^ first;
    }
  }
  args.counts[span.count_index(span.number)] = counter.total();
  varying = BlockTeam().reduce(varying, [](Code a, Code b) { return a | b; });
  if (threadIdx.x == 0) atomicOr(&args.segments[args.owners[blockIdx.x]].varying, u64(varying));
}

// Lists a segment's buckets, given where this thread's digit starts. Neighbours that fit on chip
// together are joined, in aligned groups of a power of two.
__device__ __forceinline__ void leave_buckets(const SortArgs& args, const Segment& segment,
                                              Count start, u32 bits, u32 side) {
  __shared__ Count starts[MAX_DIGITS + 1];
  starts[threadIdx.x] = start;
  if (threadIdx.x == 0) starts[MAX_DIGITS] = Count(segment.len);
  __syncthreads();
  const auto keys_in = [&](u32 group) {
    const u32 first = threadIdx.x & ~(group - 1);
    return starts[first + group] - starts[first];
  };
  u32 group = 1;
  while (group < MAX_DIGITS && keys_in(2 * group) <= ON_CHIP) group *= 2;
  const Count len = keys_in(group);
  const bool is_done = len == 0 || (side == OUTPUT && (bits == 0 || len == 1));
  if ((threadIdx.x & (group - 1)) == 0 && !is_done)
    args.enqueue(segment.start + start, len, bits, side);
}

// Reads a span and the scanned counts, and moves its keys and values to their buckets. A segment's
// first block also lists the buckets.
extern "C" __global__ void __launch_bounds__(RADIX_THREADS, MOVE_BLOCKS)
    scatter_spans(SortArgs args) {
  const Span span(args);
  const Segment& segment = span.segment;
  const CodeDigit digit = top_digit(args.order, segment.bits);
  const KEY* keys = args.keys_on(segment.side) + segment.start + span.offset;
  const Values values(args.values_on(segment.side), segment.start);

  // Equal keys need only reach the output.
  if (segment.varying == 0) {
    if (segment.side == OUTPUT) return;
    const u64 first = segment.start + span.offset;
#pragma unroll 4
    for (u32 at = threadIdx.x; at < span.len; at += RADIX_THREADS) {
      args.keys[OUTPUT][first + at] = keys[at];
      if (WITH_VALUES) args.values[OUTPUT][first + at] = values(span.offset + at);
    }
    return;
  }
  // Keys that all have one digit stay where they are.
  if (segment.varying >> digit.shift == 0) {
    if (span.number > 0 || threadIdx.x > 0) return;
    return args.enqueue(segment.start, segment.len, bit_length(segment.varying), segment.side);
  }

  const u32 to = args.keys_on(segment.side) == args.keys[OUTPUT] ? SPARE : OUTPUT;
  KnownPlace<Count> place{args.counts[span.count_index(span.number)] -
                          args.counts[u64(segment.first_span) * MAX_DIGITS]};
  if (span.number == 0) {
    const u32 bits = bit_length(segment.varying & ((u64(1) << digit.shift) - 1));
    leave_buckets(args, segment, place.next, bits, to);
  }
  KEY* keys_out = args.keys_on(to) + segment.start;
  VALUE* values_out = args.values_on(to) + segment.start;
#pragma unroll 1
  for (u32 done = 0; done < span.len; done += MOVE_TILE) {
    const auto value_at = [&](u64 at) { return values(span.offset + done + at); };
    scatter_tile<MOVE_ITEMS, WITH_VALUES, MOVES_AT_ONCE, WITH_VALUES ? STABLE : UNSTABLE>(
        keys + done, value_at, min(span.len - done, MOVE_TILE), digit, place, shared_bytes,
        keys_out, values_out);
  }
}
