// What the kernels of sort.cu share: the buffers, and the lists of what is left to sort.
//
// Defines: FINISH_ITEMS, FINISH_THREADS and SMALL_THREADS; SHORT; and those of code_digit.cuh.
#pragma once
#include "code_digit.cuh"

// The most keys that a block sorts on chip.
constexpr u32 ON_CHIP = FINISH_ITEMS * FINISH_THREADS;

// The buffers that keys may lie in. The input is also the output in a sort in place.
enum Side : u32 { INPUT, OUTPUT, SPARE };

// More keys than fit on chip, whose codes differ only in their low `bits`.
struct Segment {
  u64 start, len;
  // The bits in which its codes differ, once they are counted.
  u64 varying;
  u32 first_span, spans, bits, side;
};

// Keys that a block sorts on chip.
struct Bucket {
  u64 start;
  u32 len, side;
};

// The lengths of the lists that a level makes.
struct ListSizes {
  u32 segments, spans, small_buckets, large_buckets;
  u64 longest_short;
  // The complement of the first wrong offset's index, or 0.
  u64 wrong_offset;
};

struct SortArgs {
  Order order;
  // By side. Null output keys are not wanted, and null input values are the keys' indices.
  KEY* keys[3];
  VALUE* values[3];
  // The caller's segments: `rows` of them, with these offsets or else of length `row`.
  const void* offsets;
  u64 offset_bytes, rows, row, len;
  // This level's segments, each span's segment, and MAX_DIGITS counts for each span.
  Segment* segments;
  const u32* owners;
  SCAN_ITEM* counts;
  // What this level leaves. Small buckets fill their list from the front, large ones from the back.
  Segment* next_segments;
  u32* next_owners;
  Bucket* buckets;
  ListSizes* sizes;
  u64 max_buckets;
  // The keys in a span: a whole number of tiles.
  u32 span;
  // The threads that sort a short segment.
  u32 team;

  __device__ u64 offset(u64 at) const {
    if (!offsets) return at * row;
    return offset_bytes == 4 ? static_cast<const u32*>(offsets)[at]
                             : static_cast<const u64*>(offsets)[at];
  }

  __device__ KEY* keys_on(u32 side) const {
    return side == INPUT ? keys[INPUT] : side == OUTPUT ? keys[OUTPUT] : keys[SPARE];
  }

  __device__ VALUE* values_on(u32 side) const {
    return side == INPUT ? values[INPUT] : side == OUTPUT ? values[OUTPUT] : values[SPARE];
  }

  // Lists keys for the next level, or to be finished on chip.
  __device__ __forceinline__ void enqueue(u64 start, u64 count, u32 bits, u32 side) const {
    if (count > ON_CHIP) {
      const u32 spans = u32((count + span - 1) / span);
      const u32 number = atomicAdd(&sizes->segments, 1u), first = atomicAdd(&sizes->spans, spans);
      next_segments[number] = {start, count, 0, first, spans, bits, side};
      for (u32 at = 0; at < spans; at++) next_owners[first + at] = number;
    } else if (count > FINISH_ITEMS * SMALL_THREADS) {
      buckets[max_buckets - 1 - atomicAdd(&sizes->large_buckets, 1u)] = {start, u32(count), side};
    } else {
      buckets[atomicAdd(&sizes->small_buckets, 1u)] = {start, u32(count), side};
    }
  }
};
