// What an on-chip search keeps of its node's rows in shared memory.
#pragma once
#include "cart/screen.cuh"

// Both variants of the search may be linked into one module, so what differs is private to each.
namespace {

// A key, above the place in shared memory of its row. A warp counts places from the start of its
// own share, so its keys stay short for many more rows.
using Item = If<LONG_KEYS, u64, u32>;
constexpr u32 PLACE_BITS = WHOLE_BLOCK ? 12 : 8;
static_assert(32 * ITEMS <= 1 << PLACE_BITS, "a warp's places must fit");

__device__ __forceinline__ u32 place_of(u32 i) {
  return WHOLE_BLOCK ? i * blockDim.x + threadIdx.x : i * 32 + threadIdx.x % 32;
}

// Shared memory holds the rows' targets, their weights, room for the screen, the sort and the
// tally, and then the rank buffers.
constexpr u32 TARGET_BYTES = BINARY && !FRACTIONAL ? 0 : sizeof(Target);
constexpr u32 ROOM_BYTES = SEARCH_BYTES - TARGET_BYTES - sizeof(Weight);
static_assert(ROOM_BYTES >= WHOLE_BLOCK * sizeof(Item) &&
                  ROOM_BYTES * ITEMS >= SCREENS * sizeof(Masses) &&
                  ROOM_BYTES >= BY_CLASS * sizeof(Weight),
              "the host must allow for this");

// The thread's items, in sorted order. Padding has no weight.
struct StagedRows {
  const Batch& batch;
  Target* targets;
  Weight* weights;
  u32 places[ITEMS];

  // Counts of a binary target keep their label in the lowest bit. With several outputs there is
  // room for the row's number only.
  __device__ void stage(u32 place, const Open& node, const Scale& scale, Entry entry,
                        bool exists) const {
    const Weight weight = TARGET_BYTES ? batch.weight(node, entry) : entry.packed;
    weights[place] = exists ? weight : 0;
    if (TARGET_BYTES) targets[place] = MANY_OUTPUTS ? entry.row : scale.target(batch, entry);
  }

  __device__ bool has(u32) const { return true; }
  __device__ Weight weight(u32 i) const { return weights[places[i]] >> !TARGET_BYTES; }

  __device__ Target target(u32 i, const Scale& scale) const {
    if (!TARGET_BYTES) return weights[places[i]] & 1;
    const Target staged = targets[places[i]];
    return MANY_OUTPUTS ? scale.target(batch, Entry{u32(staged), 0}) : staged;
  }
};

}  // namespace
