// Sorts on chip, from any side into the output: a bucket by a block, a short segment by a few
// lanes.
#pragma once
#include "sort_args.cuh"

// A block has as many bins as its warps have digit counters, and the two share their room.
constexpr u32 BINS_A_THREAD = MAX_DIGITS / 32;

// With more keys than this in one bin, passes by digit cost less than comparing them.
constexpr u32 MAX_COMPARED = 48;

constexpr u32 STAGED_BYTES = sizeof(VALUE) > sizeof(Code) ? sizeof(VALUE) : sizeof(Code);

// A block's shared memory.
struct SharedMemory {
  // Where each bin starts, and where the last ends.
  u32* bins;
  // The codes less the least of them, and the places in the bucket that they came from.
  Code* codes;
  u16* origins;

  __device__ SharedMemory() : bins(reinterpret_cast<u32*>(shared_bytes)) {
    u8* staged = shared_bytes + blockDim.x * BINS_A_THREAD * sizeof(u32) + 16;
    codes = reinterpret_cast<Code*>(staged);
    origins = reinterpret_cast<u16*>(staged + blockDim.x * FINISH_ITEMS * STAGED_BYTES);
  }

  __device__ Pair load(u32 at) const { return Pair::of(codes[at], WITH_VALUES ? origins[at] : 0); }

  __device__ void store(u32 at, Code code, u32 origin) const {
    codes[at] = code;
    if (WITH_VALUES) origins[at] = u16(origin);
  }
};

struct Extent {
  Code low, high;
};

struct alignas(16) OwnBins {
  u32 counts[BINS_A_THREAD];
};

// Turns the bins' counts into their starts.
__device__ __forceinline__ void scan_bins(const SharedMemory& smem) {
  OwnBins* place = reinterpret_cast<OwnBins*>(smem.bins) + threadIdx.x;
  OwnBins own = *place;
  u32 total = 0;
#pragma unroll
  for (u32 i = 0; i < BINS_A_THREAD; i++) total += own.counts[i];
  u32 start = BlockTeam().scan(total, Plus(), 0u).before;
#pragma unroll
  for (u32 i = 0; i < BINS_A_THREAD; i++) {
    const u32 count = own.counts[i];
    own.counts[i] = start;
    start += count;
  }
  *place = own;
  if (threadIdx.x == blockDim.x - 1) smem.bins[blockDim.x * BINS_A_THREAD] = start;
  __syncthreads();
}

// Leaves the codes on chip in a stable order of their low `bits`, least significant digit first.
__device__ __forceinline__ void sort_by_digits(const SharedMemory& smem,
                                               Code (&codes)[FINISH_ITEMS], u32 bits) {
  const u32 first = first_in_tile<FINISH_ITEMS>(), most = min(RADIX_BITS, 31u - __clz(blockDim.x));
  u32 origins[FINISH_ITEMS];
#pragma unroll
  for (u32 i = 0; i < FINISH_ITEMS; i++) origins[i] = first + i * 32;
#pragma unroll 1
  for (u32 shift = 0; shift < bits; shift += most) {
    u32 places[FINISH_ITEMS];
    const Digit<Code> digit{shift, min(most, bits - shift)};
    place_in_tile(codes, digit, STABLE, blockDim.x / 32, smem.bins, places, [](u32, u32) {});
#pragma unroll
    for (u32 i = 0; i < FINISH_ITEMS; i++) smem.store(places[i], codes[i], origins[i]);
    __syncthreads();
#pragma unroll
    for (u32 i = 0; i < FINISH_ITEMS; i++) {
      const Pair pair = smem.load(first + i * 32);
      codes[i] = pair.code;
      origins[i] = pair.index();
    }
  }
}

// Writes `item_at(origin)` to `out[place]` for each move, which holds the place above the origin.
template <class T, class ItemAt>
__device__ __forceinline__ void permute(const SharedMemory& smem, const u32 (&moves)[FINISH_ITEMS],
                                        u32 len, ItemAt item_at, T* out) {
  T items[FINISH_ITEMS];
#pragma unroll
  for (u32 i = 0; i < FINISH_ITEMS; i++) {
    const u32 at = i * blockDim.x + threadIdx.x;
    items[i] = at < len ? item_at(at) : 0;
  }
  __syncthreads();
  T* staged = reinterpret_cast<T*>(smem.codes);
#pragma unroll
  for (u32 i = 0; i < FINISH_ITEMS; i++) staged[i * blockDim.x + threadIdx.x] = items[i];
  __syncthreads();
#pragma unroll
  for (u32 i = 0; i < FINISH_ITEMS; i++) {
    if (i * blockDim.x + threadIdx.x < len) out[moves[i] >> 16] = staged[moves[i] & 0xffff];
  }
}

// A block sorts one of the listed buckets, or without a list one row. It spreads the codes over
// about as many bins as there are keys, and a key then counts the lesser ones in its own bin.
extern "C" __global__ void __launch_bounds__(FINISH_THREADS, 2) finish_buckets(SortArgs args) {
  const Bucket bucket =
      args.buckets ? args.buckets[blockIdx.x] : Bucket{blockIdx.x * args.row, u32(args.row), INPUT};
  const KEY* keys = args.keys_on(bucket.side) + bucket.start;
  const u32 first = first_in_tile<FINISH_ITEMS>(), len = bucket.len;
  const SharedMemory smem;

  // Places past the end repeat the last key, which leaves the extent as it is.
  Code codes[FINISH_ITEMS];
#pragma unroll
  for (u32 i = 0; i < FINISH_ITEMS; i++) codes[i] = keys[min(first + i * 32, len - 1)];
  reinterpret_cast<OwnBins*>(smem.bins)[threadIdx.x] = OwnBins{};
  Extent extent{~Code(0), 0};
#pragma unroll
  for (u32 i = 0; i < FINISH_ITEMS; i++) {
    codes[i] = code_of(args.order, KEY(codes[i]));
    extent = {min(extent.low, codes[i]), max(extent.high, codes[i])};
  }
  extent = BlockTeam().reduce(
      extent, [](Extent a, Extent b) { return Extent{min(a.low, b.low), max(a.high, b.high)}; });
  const u32 bits = max(bit_length(extent.high - extent.low), 1u);
  const u32 shift = bits - min(bits, 31u - __clz(blockDim.x * BINS_A_THREAD));

  u32 ranks[FINISH_ITEMS], most = 0;
#pragma unroll
  for (u32 i = 0; i < FINISH_ITEMS; i++) {
    const bool exists = first + i * 32 < len;
    codes[i] = exists ? codes[i] - extent.low : ~Code(0);
    ranks[i] = exists ? atomicAdd(smem.bins + u32(codes[i] >> shift), 1u) : 0;
    most = max(most, ranks[i]);
  }
  bool is_sorted = !WITH_VALUES && shift == 0;
  if (__syncthreads_or(!is_sorted && most >= MAX_COMPARED)) {
    sort_by_digits(smem, codes, bits);
    is_sorted = true;
  } else {
    scan_bins(smem);
#pragma unroll
    for (u32 i = 0; i < FINISH_ITEMS; i++) {
      const u32 origin = first + i * 32;
      if (origin < len) smem.store(smem.bins[u32(codes[i] >> shift)] + ranks[i], codes[i], origin);
    }
    __syncthreads();
  }

  // Neighbouring threads take neighbouring keys, which move only within their bin.
  KEY* keys_out = args.keys[OUTPUT];
  u32 moves[FINISH_ITEMS];
#pragma unroll
  for (u32 i = 0; i < FINISH_ITEMS; i++) {
    const u32 at = i * blockDim.x + threadIdx.x;
    if (at >= len) continue;
    const Pair own = smem.load(at);
    u32 place = at;
    if (!is_sorted) {
      const u32* bin = smem.bins + u32(own.code >> shift);
      const u32 end = bin[1];
      place = bin[0];
#pragma unroll 1
      for (u32 other = place; other < end; other++) {
        const Code code = smem.codes[other];
        place += code < own.code;
        if (code == own.code && other != at) {
          place += WITH_VALUES ? smem.origins[other] < own.index() : other < at;
        }
      }
    }
    if (DECODES && keys_out)
      keys_out[bucket.start + place] = args.order.decode(own.code + extent.low);
    moves[i] = place << 16 | own.index();
  }
  if (!DECODES && keys_out) {
    permute(smem, moves, len, [&](u32 at) { return keys[at]; }, keys_out + bucket.start);
  }
  if (WITH_VALUES) {
    const Values values(args.values_on(bucket.side), bucket.start);
    permute(smem, moves, len, values, args.values[OUTPUT] + bucket.start);
  }
}

// A team of lanes sorts one of the caller's segments, if it is short.
extern "C" __global__ void __launch_bounds__(PAIR_THREADS) sort_short(SortArgs args) {
  // One spare place a thread keeps the lanes in different banks.
  __shared__ Pair scratch[PAIR_THREADS * (ITEMS + 1)];
  const WarpTeam team(args.team);
  const u64 number = (u64(blockIdx.x) * PAIR_THREADS + threadIdx.x) >> (31 - __clz(team.size));
  const u64 start = number < args.rows ? args.offset(number) : 0;
  const u64 whole = number < args.rows ? args.offset(number + 1) - start : 0;
  const u32 len = whole > SHORT ? 0 : u32(whole);
  const KEY* keys_in = args.keys[INPUT] + start;

  Pair pairs[ITEMS];
#pragma unroll
  for (u32 i = 0; i < ITEMS; i++) {
    const u32 at = i * team.size + team.rank;
    pairs[i] = at < len ? Pair::of(code_of(args.order, keys_in[at]), at) : Pair::last();
  }
  team_sort(team, pairs, scratch);
#pragma unroll
  for (u32 i = 0; i < ITEMS; i++) scratch[threadIdx.x * (ITEMS + 1) + i] = pairs[i];
  team.sync();

  // Everything is read before anything is written, since the sort may be in place.
  const Values value_at(args.values[INPUT], start);
  KEY keys[ITEMS];
  VALUE values[ITEMS];
#pragma unroll
  for (u32 i = 0; i < ITEMS; i++) {
    const u32 at = i * team.size + team.rank;
    if (at >= len) continue;
    const Pair pair = scratch[(threadIdx.x - team.rank) * (ITEMS + 1) + at + at / ITEMS];
    keys[i] = DECODES ? args.order.decode(pair.code) : keys_in[pair.index()];
    if (WITH_VALUES) values[i] = value_at(pair.index());
  }
  team.sync();
#pragma unroll
  for (u32 i = 0; i < ITEMS; i++) {
    const u32 at = i * team.size + team.rank;
    if (at < len && args.keys[OUTPUT]) args.keys[OUTPUT][start + at] = keys[i];
    if (at < len && WITH_VALUES) args.values[OUTPUT][start + at] = values[i];
  }
}
