// A bitonic network for rows of any length, and the way into and out of a comparison sort.
//
// Every comparison puts the lesser pair first, so places past a row's end act as if they held the
// greatest pair, and need no memory.
//
// Defines: those of pair.cuh.
#include "pair.cuh"

struct PairArgs {
  Order order;
  Pairs pairs;
  const KEY* keys_in;
  // Null if they are not wanted.
  KEY* keys_out;
  // Null input values are the keys' indices, as u64.
  const u8* values_in;
  u8* values_out;
  u64 value_bytes, len, row;
  // In merge_far, the bits in which the places that are compared differ. In sort_tiles, whether
  // the tiles are bitonic already.
  u64 mask;
};

__device__ __forceinline__ u64 thread_number() {
  return u64(blockIdx.x) * PAIR_THREADS + threadIdx.x;
}

// A thread reads one key, and writes its pair.
extern "C" __global__ void __launch_bounds__(PAIR_THREADS) make_pairs(PairArgs args) {
  const u64 at = thread_number();
  if (at >= args.len) return;
  args.pairs.store(at, Pair::of(code_of(args.order, args.keys_in[at]), INDEX(at % args.row)));
}

// A thread reads one sorted pair, and writes its key and its value.
extern "C" __global__ void __launch_bounds__(PAIR_THREADS) unmake_pairs(PairArgs args) {
  const u64 at = thread_number();
  if (at >= args.len) return;
  const Pair pair = args.pairs.load(at);
  const u64 origin = at - at % args.row + pair.index(), bytes = args.value_bytes;
  if (args.keys_out)
    args.keys_out[at] = DECODES ? args.order.decode(pair.code) : args.keys_in[origin];
  if (!WITH_VALUES) return;
  if (!args.values_in) {
    reinterpret_cast<u64*>(args.values_out)[at] = pair.index();
    return;
  }
  for (u32 i = 0; i < bytes; i++)
    args.values_out[at * bytes + i] = args.values_in[origin * bytes + i];
}

// This block's tile: where its row starts, and its own place in that row.
struct RowTile {
  u64 row_start, offset;

  __device__ explicit RowTile(u64 row) {
    const u32 tiles = u32((row + PAIR_TILE - 1) / PAIR_TILE);
    row_start = blockIdx.x / tiles * row;
    offset = u64(blockIdx.x % tiles) * PAIR_TILE;
  }
};

// A block makes the comparisons that stay within its tile.
extern "C" __global__ void __launch_bounds__(PAIR_THREADS) sort_tiles(PairArgs args) {
  const RowTile tile(args.row);
  const u32 len = u32(min(args.row - tile.offset, u64(PAIR_TILE)));
  sort_tile(args.pairs, args.pairs, tile.row_start + tile.offset, len, args.mask != 0);
}

// A block compares each of its tile's pairs with one in an earlier tile.
extern "C" __global__ void __launch_bounds__(PAIR_THREADS) merge_far(PairArgs args) {
  const RowTile tile(args.row);
  if ((tile.offset ^ args.mask) > tile.offset) return;
  const u64 end = min(tile.offset + PAIR_TILE, args.row);
  for (u64 at = tile.offset + threadIdx.x; at < end; at += PAIR_THREADS) {
    const u64 later = tile.row_start + at, earlier = tile.row_start + (at ^ args.mask);
    const Pair a = args.pairs.load(earlier), b = args.pairs.load(later);
    if (b < a) args.pairs.store(earlier, b), args.pairs.store(later, a);
  }
}
