// One pass of a stable segmented radix sort: count_digits, a scan of the counts, scatter_digits.
//
// A block takes one tile. A segment's counts lie digit by digit, and tile by tile within a digit,
// which is the order that its keys must end in. So after one scan over every segment's counts, a
// count less its segment's first is where that tile's keys of that digit go. Whatever lies between
// the segments cancels out.
//
// Defines: KEY, the type; WITH_VALUES; and those of scan.cu.
#include "pass_args.cuh"
#include "radix.cuh"
#include "scan.cu"

// The blocks of scatter_digits that a multiprocessor should hold, which bounds their registers.
constexpr u32 RESIDENT_BLOCKS = sizeof(KEY) == 4 ? 4 : 2;

__device__ __forceinline__ bool sits_out(const Tile& tile, u32 passes_left) {
  return tile.rows == 0 || radix_passes(tile.bits) < passes_left;
}

// The key bits that a segment sorts by in this pass. Its bits are spread evenly over its passes.
__device__ __forceinline__ Digit<KEY> digit_of(const Tile& tile, u32 passes_left) {
  const u32 passes = radix_passes(tile.bits), done = passes - passes_left;
  const u32 shift = tile.bits * done / passes;
  return {shift, tile.bits * (done + 1) / passes - shift};
}

// Where this tile's count of `digit` lies among its segment's.
__device__ __forceinline__ u32 count_index(const Tile& tile, u32 digit) {
  return digit * tile.tiles + (blockIdx.x - tile.first);
}

// Reads a tile's keys, and writes how many have each digit.
extern "C" __global__ void __launch_bounds__(RADIX_THREADS) count_digits(PassArgs args) {
  const Tile tile = args.tiles[blockIdx.x];
  if (sits_out(tile, args.passes_left)) return;
  const Digit<KEY> digit = digit_of(tile, args.passes_left);
  KEY keys[RADIX_ITEMS];
  load_for_counting(args.keys_in + u64(blockIdx.x) * TILE, tile.rows, keys);
  DigitCounter counter(digit.bits);
  counter.add(keys, tile.rows, digit);
  const u32 count = counter.total();
  if (threadIdx.x >= digit.values()) return;
  args.counts[u64(tile.first) * MAX_DIGITS + count_index(tile, threadIdx.x)] = count;
}

// Reads a tile and the scanned counts, and moves its keys and values to their places.
extern "C" __global__ void __launch_bounds__(RADIX_THREADS, RESIDENT_BLOCKS)
    scatter_digits(PassArgs args) {
  const Tile tile = args.tiles[blockIdx.x];
  if (sits_out(tile, args.passes_left)) return;
  const Digit<KEY> digit = digit_of(tile, args.passes_left);
  const u64 tile_start = u64(blockIdx.x) * TILE, segment_start = u64(tile.first) * TILE;
  const u32* scanned = args.counts + u64(tile.first) * MAX_DIGITS;
  KnownPlace<u32> place{0};
  if (threadIdx.x < digit.values())
    place.next = scanned[count_index(tile, threadIdx.x)] - scanned[0];
  const auto value_at = [&](u64 at) { return args.values_in[tile_start + at]; };
  __shared__ KEY scratch[TILE];
  scatter_tile<RADIX_ITEMS, WITH_VALUES, false, STABLE>(
      args.keys_in + tile_start, value_at, tile.rows, digit, place, scratch,
      args.keys_out + segment_start, args.values_out + segment_start);
}
