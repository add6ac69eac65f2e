// One pass of a stable segmented radix sort: count_digits, a scan of the counts, scatter_digits.
//
// A block takes one tile. A segment's counts lie digit by digit, and tile by tile within a digit,
// which is the order that its keys must end in. So after one scan over every segment's counts, a
// count less its segment's first is where that tile's keys of that digit go. Whatever lies between
// the segments cancels out.
//
// Defines: KEY, the type; WITH_VALUES; RADIX_THREADS; and those of scan.cu.
#include "scan.cu"
#include "team.cuh"
#include "tile.cuh"

constexpr u32 MAX_DIGITS = 1 << RADIX_BITS;
constexpr u32 THREADS = RADIX_THREADS;
constexpr u32 WARPS = THREADS / 32;
constexpr u32 ITEMS = TILE / THREADS;
static_assert(THREADS == MAX_DIGITS, "a thread looks after one digit");

// Counting keeps up to 32 copies of each digit's counter, as many as fit in this number.
constexpr u32 COUNTERS = 2048;

// The blocks of scatter_digits that a multiprocessor should hold, which bounds their registers.
constexpr u32 RESIDENT_BLOCKS = sizeof(KEY) == 4 ? 4 : 2;

struct PassArgs {
  const Tile* tiles;
  const KEY* keys_in;
  KEY* keys_out;
  const u32* values_in;
  u32* values_out;
  // MAX_DIGITS for each tile.
  u32* counts;
  // With this one. A segment that needs fewer sits it out.
  u32 passes_left;
};

__device__ __forceinline__ bool sits_out(const Tile& tile, u32 passes_left) {
  return tile.rows == 0 || radix_passes(tile.bits) < passes_left;
}

// The key bits that a segment sorts by in this pass. Its bits are spread evenly over its passes.
struct Digit {
  u32 shift, bits;

  __device__ Digit(const Tile& tile, u32 passes_left) {
    const u32 passes = radix_passes(tile.bits), done = passes - passes_left;
    shift = tile.bits * done / passes;
    bits = tile.bits * (done + 1) / passes - shift;
  }

  __device__ u32 values() const { return 1 << bits; }
  __device__ u32 of(KEY key) const { return u32(key >> shift) & (values() - 1); }
};

// Where this tile's count of `digit` lies among its segment's.
__device__ __forceinline__ u32 count_index(const Tile& tile, u32 digit) {
  return digit * tile.tiles + (blockIdx.x - tile.first);
}

// Reads a tile's keys, and writes how many have each digit.
extern "C" __global__ void __launch_bounds__(THREADS) count_digits(PassArgs args) {
  __shared__ u32 counters[COUNTERS];
  const Tile tile = args.tiles[blockIdx.x];
  if (sits_out(tile, args.passes_left)) return;
  const Digit digit(tile, args.passes_left);

  const KEY* keys_in = args.keys_in + u64(blockIdx.x) * TILE + threadIdx.x;
  KEY keys[ITEMS];
#pragma unroll
  for (u32 i = 0; i < ITEMS; i++) {
    keys[i] = i * THREADS + threadIdx.x < tile.rows ? keys_in[i * THREADS] : 0;
  }

  // Neighbouring lanes use different copies, so that equal keys do not queue for one counter.
  const u32 copies = min(32u, COUNTERS >> digit.bits), copy = threadIdx.x & (copies - 1);
  for (u32 at = threadIdx.x; at < copies * digit.values(); at += THREADS) counters[at] = 0;
  __syncthreads();
#pragma unroll
  for (u32 i = 0; i < ITEMS; i++) {
    if (i * THREADS + threadIdx.x < tile.rows) {
      atomicAdd(&counters[digit.of(keys[i]) * copies + copy], 1u);
    }
  }
  __syncthreads();

  // A thread adds up one digit's copies, starting where no other lane is in the same bank.
  if (threadIdx.x >= digit.values()) return;
  const u32 start = threadIdx.x * copies / 32;
  u32 count = 0;
  for (u32 i = 0; i < copies; i++) {
    count += counters[threadIdx.x * copies + ((start + i) & (copies - 1))];
  }
  args.counts[u64(tile.first) * MAX_DIGITS + count_index(tile, threadIdx.x)] = count;
}

// Gives each of a warp's keys the number of earlier ones with its digit, and counts every digit in
// `counts`, which starts at zero. The keys are in order of item, then of lane.
__device__ __forceinline__ void rank_in_warp(const KEY (&keys)[ITEMS], Digit digit, u32* counts,
                                             u32 (&ranks)[ITEMS]) {
  // Find the lanes with the same digit, one bit at a time.
  u32 peers[ITEMS];
#pragma unroll
  for (u32 i = 0; i < ITEMS; i++) peers[i] = ALL_LANES;
#pragma unroll 1
  for (u32 bit = digit.shift; bit < digit.shift + digit.bits; bit++) {
    const KEY mask = KEY(1) << bit;
#pragma unroll
    for (u32 i = 0; i < ITEMS; i++) {
      const bool is_set = (keys[i] & mask) != 0;
      const u32 set_lanes = __ballot_sync(ALL_LANES, is_set);
      peers[i] &= is_set ? set_lanes : ~set_lanes;
    }
  }

  // All of them read their digit's count, and the last moves it on.
  const u32 lane = threadIdx.x % 32;
#pragma unroll
  for (u32 i = 0; i < ITEMS; i++) {
    u32* count = counts + digit.of(keys[i]);
    ranks[i] = *count + __popc(peers[i] & ((1u << lane) - 1));
    __syncwarp();
    if (peers[i] >> lane == 1) *count = ranks[i] + 1;
    __syncwarp();
  }
}

// Reads a tile and the scanned counts, and moves its keys and values to their places in the
// segment. It sorts them in shared memory first, so that neighbouring threads write together.
extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT_BLOCKS)
    scatter_digits(PassArgs args) {
  __shared__ u32 warp_counts[WARPS][MAX_DIGITS];
  // From a place in the sorted tile to one in the segment, for each digit.
  __shared__ u32 offsets[MAX_DIGITS];
  __shared__ union {
    KEY keys[TILE];
    u32 values[TILE];
  } staged;
  const Tile tile = args.tiles[blockIdx.x];
  if (sits_out(tile, args.passes_left)) return;
  const Digit digit(tile, args.passes_left);
  const u32 warp = threadIdx.x / 32, lane = threadIdx.x % 32;
  const bool has_digit = threadIdx.x < digit.values();

  // A warp loads consecutive keys. Those past the end are all ones, and so stay past the end.
  const u32 first = warp * ITEMS * 32 + lane;
  const u64 tile_start = u64(blockIdx.x) * TILE, segment_start = u64(tile.first) * TILE;
  KEY keys[ITEMS];
#pragma unroll
  for (u32 i = 0; i < ITEMS; i++) {
    keys[i] = first + i * 32 < tile.rows ? args.keys_in[tile_start + first + i * 32] : ~KEY(0);
  }
  const u32* scanned = args.counts + u64(tile.first) * MAX_DIGITS;
  const u32 start_in_segment = has_digit ? scanned[count_index(tile, threadIdx.x)] - scanned[0] : 0;

  for (u32 at = lane; at < digit.values(); at += 32) warp_counts[warp][at] = 0;
  __syncwarp();
  u32 places[ITEMS];
  rank_in_warp(keys, digit, warp_counts[warp], places);
  __syncthreads();

  // Turn each warp's count of a digit into where those keys start in the sorted tile.
  u32 total = 0;
  if (has_digit) {
#pragma unroll
    for (u32 other = 0; other < WARPS; other++) total += warp_counts[other][threadIdx.x];
  }
  u32 start = BlockTeam().scan(total, Plus(), 0u).before;
  if (has_digit) {
    offsets[threadIdx.x] = start_in_segment - start;
#pragma unroll
    for (u32 other = 0; other < WARPS; other++) {
      const u32 count = warp_counts[other][threadIdx.x];
      warp_counts[other][threadIdx.x] = start;
      start += count;
    }
  }
  __syncthreads();

#pragma unroll
  for (u32 i = 0; i < ITEMS; i++) {
    places[i] += warp_counts[warp][digit.of(keys[i])];
    staged.keys[places[i]] = keys[i];
  }

  // The values are on their way while the keys go out.
  u32 values[ITEMS];
#pragma unroll
  for (u32 i = 0; i < ITEMS; i++) {
    const bool exists = WITH_VALUES && first + i * 32 < tile.rows;
    values[i] = exists ? args.values_in[tile_start + first + i * 32] : 0;
  }
  __syncthreads();

  u32 destinations[ITEMS];
#pragma unroll
  for (u32 i = 0; i < ITEMS; i++) {
    const u32 place = i * THREADS + threadIdx.x;
    const KEY key = staged.keys[place];
    destinations[i] = offsets[digit.of(key)] + place;
    if (place < tile.rows) args.keys_out[segment_start + destinations[i]] = key;
  }
  if (!WITH_VALUES) return;
  __syncthreads();

#pragma unroll
  for (u32 i = 0; i < ITEMS; i++) staged.values[places[i]] = values[i];
  __syncthreads();
#pragma unroll
  for (u32 i = 0; i < ITEMS; i++) {
    const u32 place = i * THREADS + threadIdx.x;
    if (place < tile.rows) args.values_out[segment_start + destinations[i]] = staged.values[place];
  }
}
