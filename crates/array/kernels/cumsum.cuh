// An inclusive sum scan in one pass, whose order of addition does not depend on timing.
//
// A block takes one tile, and publishes its total. What comes before the tile is the sum of the
// earlier groups of tiles, which each group's last tile publishes, plus the totals of the earlier
// tiles of its own group, added as a tree.
//
// Defines: CUMSUM_RUN, a thread's share of a tile.
#pragma once
#include "span.cuh"
#include "look_back.cuh"

constexpr u32 CUMSUM_TILE = SUM_THREADS * CUMSUM_RUN;
constexpr u32 GROUP = SUM_THREADS;
// The blocks to fit on a multiprocessor, which holds only 1,024 threads at compute capability 7.5.
constexpr u32 CUMSUM_BLOCKS = __CUDA_ARCH__ == 750 ? 4 : 5;
static_assert(CUMSUM_RUN % 2 == 1, "an odd share keeps a warp's threads in different banks");

// A sum that another block waits for. Each word holds half of it and a flag, so it needs no fence.
struct PartialSum {
  volatile u64 words[2];

  __device__ void write(SUM sum) {
    u64 bits;
    memcpy(&bits, &sum, sizeof bits);
    words[0] = bits << 32 | 1;
    words[1] = bits | 1;
  }

  __device__ SUM wait() const {
    u64 low, high;
    u32 polls = 0;
    do {
      low = words[0], high = words[1];
      if (++polls == MAX_POLLS) __trap();
    } while ((low & high & 1) == 0);
    const u64 bits = low >> 32 | high >> 32 << 32;
    SUM sum;
    memcpy(&sum, &bits, sizeof sum);
    return sum;
  }
};

struct CumsumArgs {
  const ITEM* items;
  RESULT* sums;
  // All zero at the start: a sum for each tile, one for each group, and the next tile's number.
  PartialSum* tiles;
  PartialSum* groups;
  u32* next_tile;
  u64 len;
};

extern "C" __global__ void __launch_bounds__(SUM_THREADS, CUMSUM_BLOCKS) cumsum(CumsumArgs args) {
  __shared__ RESULT staged[CUMSUM_TILE];
  __shared__ SUM earlier_groups;
  // Adding -0.0 changes nothing, not even -0.0.
  const SUM nothing = SUM(-0.0);
  const u32 tile = take_tile(args.next_tile);
  const u64 start = u64(tile) * CUMSUM_TILE;
  const u32 len = u32(min(args.len - start, u64(CUMSUM_TILE)));

  const ITEM* items = args.items + start + threadIdx.x;
  ITEM loaded[CUMSUM_RUN];
#pragma unroll
  for (u32 i = 0; i < CUMSUM_RUN; i++) {
    loaded[i] = i * SUM_THREADS + threadIdx.x < len ? items[i * SUM_THREADS] : ITEM(-0.0);
  }
#pragma unroll
  for (u32 i = 0; i < CUMSUM_RUN; i++) staged[i * SUM_THREADS + threadIdx.x] = RESULT(loaded[i]);
  __syncthreads();

  RESULT* run = staged + threadIdx.x * CUMSUM_RUN;
  SUM sum = nothing;
#pragma unroll
  for (u32 i = 0; i < CUMSUM_RUN; i++) sum += SUM(run[i]);
  const Scanned<SUM> runs = BlockTeam().scan(sum, Plus(), nothing);
  if (threadIdx.x == 0) args.tiles[tile].write(runs.total);

  // A thread waits for one earlier tile of the group. The last, which never has one, waits for the
  // earlier groups.
  const u32 group = tile / GROUP, place = tile % GROUP;
  if (threadIdx.x == GROUP - 1)
    earlier_groups = group > 0 ? args.groups[group - 1].wait() : nothing;
  const SUM total = threadIdx.x < place ? args.tiles[group * GROUP + threadIdx.x].wait() : nothing;
  const SUM earlier_tiles = BlockTeam().reduce(total, Plus());
  const SUM carry = earlier_groups + earlier_tiles;
  if (threadIdx.x == 0 && place == GROUP - 1) args.groups[group].write(carry + runs.total);

  sum = carry + runs.before;
#pragma unroll
  for (u32 i = 0; i < CUMSUM_RUN; i++) run[i] = RESULT(sum += SUM(run[i]));
  __syncthreads();
  RESULT* sums = args.sums + start + threadIdx.x;
#pragma unroll
  for (u32 i = 0; i < CUMSUM_RUN; i++) {
    const u32 at = i * SUM_THREADS + threadIdx.x;
    if (at < len) sums[i * SUM_THREADS] = staged[at];
  }
}
