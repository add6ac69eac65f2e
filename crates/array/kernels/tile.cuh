// The table that lays out a segmented sort. A segment is a run of tiles, all full but the last.
#pragma once

#include "types.cuh"

// Tile t's items start at t * TILE.
constexpr u32 TILE = 4096;

// The most key bits that one pass sorts by.
constexpr u32 RADIX_BITS = 8;
constexpr u32 MAX_DIGITS = 1 << RADIX_BITS;
// A thread looks after one digit.
constexpr u32 RADIX_THREADS = MAX_DIGITS;

struct Tile {
  // The items in it; 0 marks an unused tile.
  u32 rows;
  // Its segment's first tile, and number of tiles.
  u32 first;
  u32 tiles;
  // The low key bits that its segment is sorted by.
  u32 bits;
};

// A segment starts on side radix_passes(bits) & 1 of the sort's buffers, and ends on side 0.
__device__ constexpr u32 radix_passes(u32 bits) { return (bits + RADIX_BITS - 1) / RADIX_BITS; }
