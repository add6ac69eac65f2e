// A recursive quicksort, whose kernel launches itself.
//
// Many blocks partition a long range, a tile each, from one side into the other. The last of them
// to end launches one grid for both halves. A range of up to `one_block_len` pairs is sorted by one
// block, which partitions it down to tiles and sorts those on chip. So is a longer one if the
// launch is not allowed, or fails. Every pair ends on side 0.
//
// Defines: those of pair.cuh.
#include "pair.cuh"

struct Range {
  u64 start, len;
};

// How far a partition has come.
struct Progress {
  u64 less, greater, tiles;
};

struct Launches {
  // Those asked for within the depth, those made, and the ranges that one block took over.
  u32 wanted, made, fallbacks;
};

struct QuickArgs {
  Pairs sides[2];
  // The grid sorts `rows` consecutive ranges like `first`, then `second`, and fills `equal` with
  // the pivot.
  Range first, second, equal;
  u64 rows, pivot_code, pivot_index;
  // One for each of this grid's ranges, and two for each launch of the budget.
  Progress* progress;
  Progress* spare_progress;
  Launches* launches;
  u64 one_block_len, seed;
  u32 side, depth_left, budget;

  __device__ Pairs on(u32 which) const { return which ? sides[1] : sides[0]; }
  __device__ u32 blocks_for(u64 len) const {
    return len > one_block_len ? u32((len + PAIR_TILE - 1) / PAIR_TILE) : len > 0;
  }
};

// The median of 32 pairs from random places. Every warp finds the same one.
__device__ __forceinline__ Pair choose_pivot(Pairs from, Range range, u64 seed) {
  const u32 lane = threadIdx.x % 32;
  u64 draw = (seed + range.start + range.len * 32 + lane) * 0x9e3779b97f4a7c15ull;
  draw = (draw ^ draw >> 32) * 0xd6e8feb86659fd93ull;
  const Pair own = from.load(range.start + __umul64hi(draw, range.len));
  u32 rank = 0;
  for (u32 other = 0; other < 32; other++) {
    const Pair theirs = from_lane(own, other);
    rank += other < lane ? !(own < theirs) : theirs < own;
  }
  return from_lane(own, __ffs(__ballot_sync(ALL_LANES, rank == 16)) - 1);
}

// Moves a tile's lesser pairs to the front of the range and its greater ones to the back, and drops
// those equal to the pivot. `take(less, greater)` returns how many went to each end before.
template <class Take>
__device__ __forceinline__ void partition_tile(Pairs from, Pairs to, Range range, u64 offset,
                                               Pair pivot, Take take) {
  Pair pairs[ITEMS];
#pragma unroll
  for (u32 i = 0; i < ITEMS; i++) {
    const u64 at = offset + i * PAIR_THREADS + threadIdx.x;
    pairs[i] = at < range.len ? from.load(range.start + at) : pivot;
  }
  u32 counts = 0;
#pragma unroll
  for (u32 i = 0; i < ITEMS; i++) counts += u32(pairs[i] < pivot) + (u32(pivot < pairs[i]) << 16);
  const Scanned<u32> scanned = BlockTeam().scan(counts, Plus(), 0u);
  const Progress before = take(scanned.total & 0xffff, scanned.total >> 16);
  u64 front = range.start + before.less + (scanned.before & 0xffff);
  u64 back = range.start + range.len - before.greater - (scanned.before >> 16);
#pragma unroll
  for (u32 i = 0; i < ITEMS; i++) {
    if (pairs[i] < pivot) to.store(front++, pairs[i]);
    if (pivot < pairs[i]) to.store(--back, pairs[i]);
  }
}

// The three parts of a partitioned range.
struct Parts {
  Range less, equal, greater;

  __device__ Parts(Range range, Progress done)
      : less{range.start, done.less},
        equal{range.start + done.less, range.len - done.less - done.greater},
        greater{range.start + range.len - done.greater, done.greater} {}
};

__device__ __forceinline__ void fill(Pairs to, Range range, Pair pivot, u32 block, u32 blocks) {
  const u64 step = u64(blocks) * PAIR_THREADS;
  for (u64 at = u64(block) * PAIR_THREADS + threadIdx.x; at < range.len; at += step) {
    to.store(range.start + at, pivot);
  }
}

// One block sorts two ranges. It goes on with the shorter part of each partition, so that at most
// 64 longer ones wait.
__device__ __forceinline__ void sort_in_one_block(const QuickArgs& args, Range range, Range next,
                                                  u32 side) {
  __shared__ Range waiting[64];
  __shared__ u32 waiting_sides[64];
  u32 count = 0;
  const auto put_off = [&](Range later) {
    if (threadIdx.x == 0) waiting[count] = later, waiting_sides[count] = side;
    count++;
    __syncthreads();
  };
  put_off(next);
  while (true) {
    if (range.len <= PAIR_TILE) {
      if (range.len > 0) sort_tile(args.on(side), args.on(0), range.start, u32(range.len), false);
      if (count == 0) return;
      range = waiting[--count];
      side = waiting_sides[count];
      __syncthreads();
      continue;
    }
    const Pair pivot = choose_pivot(args.on(side), range, args.seed);
    Progress done{};
    for (u64 offset = 0; offset < range.len; offset += PAIR_TILE) {
      partition_tile(args.on(side), args.on(1 - side), range, offset, pivot,
                     [&](u32 less, u32 greater) {
                       const Progress before = done;
                       done.less += less, done.greater += greater;
                       return before;
                     });
    }
    const Parts parts(range, done);
    fill(args.on(0), parts.equal, pivot, 0, 1);
    side = 1 - side;
    const bool less_is_shorter = done.less < done.greater;
    range = less_is_shorter ? parts.less : parts.greater;
    put_off(less_is_shorter ? parts.greater : parts.less);
  }
}

extern "C" __global__ void __launch_bounds__(PAIR_THREADS, 2) quicksort(QuickArgs args);

// Launches the grid that sorts both parts, and says whether it will run.
__device__ __forceinline__ bool recurse(QuickArgs args, const Parts& parts, Pair pivot) {
  if (args.depth_left == 0) return false;
  const u32 number = atomicAdd(&args.launches->wanted, 1u);
  if (number >= args.budget) return false;
  args.first = parts.less, args.second = parts.greater, args.equal = parts.equal;
  args.rows = 1, args.pivot_code = pivot.code, args.pivot_index = pivot.index();
  args.progress = args.spare_progress + 2 * number;
  args.side = 1 - args.side, args.depth_left--;
  const u32 blocks = max(args.blocks_for(parts.less.len) + args.blocks_for(parts.greater.len),
                         args.blocks_for(parts.equal.len));
  quicksort<<<blocks, PAIR_THREADS, 0, cudaStreamFireAndForget>>>(args);
  if (cudaGetLastError() != cudaSuccess) return false;
  atomicAdd(&args.launches->made, 1u);
  return true;
}

extern "C" __global__ void __launch_bounds__(PAIR_THREADS, 2) quicksort(QuickArgs args) {
  const Pair last_pivot = Pair::of(Code(args.pivot_code), INDEX(args.pivot_index));
  fill(args.on(0), args.equal, last_pivot, blockIdx.x, gridDim.x);

  const u32 each = args.blocks_for(args.first.len);
  const u32 number = u32(each == 0 ? args.rows : min(u64(blockIdx.x / each), args.rows));
  const u32 tile = blockIdx.x - number * each;
  Range range = args.second, next{0, 0};
  if (number < args.rows) range = {args.first.start + number * args.first.len, args.first.len};
  const u32 tiles = args.blocks_for(range.len);
  if (tile >= tiles) return;

  u32 side = args.side;
  if (range.len > args.one_block_len) {
    Progress* progress = args.progress + number;
    const auto take = [&](u64 less, u64 greater) {
      Progress before{};
      if (threadIdx.x == 0) {
        before = {atomicAdd(&progress->less, less), atomicAdd(&progress->greater, greater), 0};
      }
      return BlockTeam().from_leader(before);
    };
    const Pair pivot = choose_pivot(args.on(side), range, args.seed);
    partition_tile(args.on(side), args.on(1 - side), range, u64(tile) * PAIR_TILE, pivot, take);

    // The fences let the last block, and the grid that it launches, see what the others wrote.
    __threadfence();
    __syncthreads();
    if (!__syncthreads_or(threadIdx.x == 0 && atomicAdd(&progress->tiles, u64(1)) == tiles - 1))
      return;
    __threadfence();
    const Parts parts(range, take(0, 0));
    if (__syncthreads_or(threadIdx.x == 0 && recurse(args, parts, pivot))) return;

    if (threadIdx.x == 0) atomicAdd(&args.launches->fallbacks, 1u);
    fill(args.on(0), parts.equal, pivot, 0, 1);
    range = parts.less, next = parts.greater, side = 1 - side;
  }
  sort_in_one_block(args, range, next, side);
}
