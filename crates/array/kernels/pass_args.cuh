// What the kernels of radix_sort.cu take.
//
// Defines: KEY, the type.
#pragma once
#include "tile.cuh"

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
