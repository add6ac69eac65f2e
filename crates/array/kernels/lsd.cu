// A radix sort of one row, from the least significant byte up. Skewed keys do not slow it.
//
// count_bytes counts every byte's values at once. Each pass then reads the keys only once: a block
// takes a tile, publishes how many of each digit it holds, and looks back over the earlier tiles'
// states to learn where they go.
//
// Defines: SAMPLE; and those of code_digit.cuh and span.cuh.
#include "code_digit.cuh"
#include "look_back.cuh"
#include "span.cuh"

constexpr u32 PASSES = sizeof(KEY);

// The states that a thread reads at a time, since many tiles start while one load is on its way.
constexpr u32 WINDOW = 4;

struct LsdArgs {
  Order order;
  const KEY* keys_in;
  KEY* keys_out;
  const VALUE* values_in;
  VALUE* values_out;
  // All zero at the start: MAX_DIGITS totals for each pass, each pass's next tile, and MAX_DIGITS
  // states for each tile.
  u64* totals;
  u32* next_tiles;
  u32* tile_states;
  u32 len, pass;
};

// A thread takes one key from somewhere in its share of the row, and writes its code to `totals`.
extern "C" __global__ void sample_codes(LsdArgs args) {
  const u32 number = blockIdx.x * blockDim.x + threadIdx.x, share = args.len / SAMPLE;
  const KEY key = args.keys_in[number * share + __umulhi(number * number * 0x9e3779b9u, share)];
  args.totals[number] = code_of(args.order, key);
}

// Reads every key, and adds to the totals.
extern "C" __global__ void __launch_bounds__(SUM_THREADS) count_bytes(LsdArgs args) {
  count_on_chip<PASSES * MAX_DIGITS>(PASSES * MAX_DIGITS, args.totals, [&](u32* counts) {
    for_each_item(args.keys_in, args.len, [&](KEY key, u64) {
      const Code code = code_of(args.order, key);
#pragma unroll
      for (u32 pass = 0; pass < PASSES; pass++) {
        atomicAdd(counts + pass * MAX_DIGITS + u8(code >> pass * RADIX_BITS), 1u);
      }
    });
  });
}

// Finds where a tile's keys of this thread's digit go. A state is the tile's count or, raised by
// INCLUSIVE, where its keys end. Its lowest bit tells it from the last pass's state.
struct LookBack {
  static constexpr u32 INCLUSIVE = MOVE_TILE + 1;
  volatile u32* tile_states;
  u32 tile, mark;
  // For the first tile, where the digit starts.
  u32 start;

  __device__ void publish(u32 number) const { tile_states[tile * MAX_DIGITS] = number << 1 | mark; }

  __device__ void announce(u32 count) const {
    if (tile > 0) publish(count);
  }

  __device__ u32 take(u32 count) {
    bool is_known = tile == 0;
    for (u32 unread = tile, polls = 0; !is_known; polls++) {
      if (polls == MAX_POLLS) __trap();
      u32 words[WINDOW];
#pragma unroll
      for (u32 i = 0; i < WINDOW; i++)
        words[i] = tile_states[(unread - min(i + 1, unread)) * MAX_DIGITS];
#pragma unroll
      for (u32 i = 0; i < WINDOW; i++) {
        if (is_known || (words[i] & 1) != mark) break;
        is_known = words[i] >> 1 >= INCLUSIVE;
        start += (words[i] >> 1) - (is_known ? INCLUSIVE : 0);
        unread--;
      }
    }
    publish(INCLUSIVE + start + count);
    return start;
  }
};

// Reads a tile, and moves its keys and values into order of this pass's byte.
extern "C" __global__ void __launch_bounds__(RADIX_THREADS, MOVE_BLOCKS)
    move_by_byte(LsdArgs args) {
  const u32 tile = take_tile(args.next_tiles + args.pass);
  LookBack place{args.tile_states + threadIdx.x, tile, ~args.pass & 1, 0};
  if (tile == 0) {
    const u32 total = u32(args.totals[args.pass * MAX_DIGITS + threadIdx.x]);
    place.start = BlockTeam().scan(total, Plus(), 0u).before;
  }
  const u32 first = tile * MOVE_TILE;
  const Values values(args.values_in, 0);
  scatter_tile<MOVE_ITEMS, WITH_VALUES, MOVES_AT_ONCE, STABLE>(
      args.keys_in + first, [&](u64 at) { return values(first + at); },
      min(args.len - first, MOVE_TILE), CodeDigit{args.order, args.pass * RADIX_BITS}, place,
      shared_bytes, args.keys_out, args.values_out);
}
