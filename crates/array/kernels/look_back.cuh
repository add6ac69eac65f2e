// For kernels whose blocks wait for those that have earlier tiles.
#pragma once
#include "team.cuh"

// Minutes of waiting, after which something has gone wrong with the device.
constexpr u32 MAX_POLLS = 1 << 29;

// Hands out tiles as blocks start, so that a block waits only for ones that are already running.
__device__ __forceinline__ u32 take_tile(u32* next) {
  return BlockTeam().from_leader(threadIdx.x == 0 ? atomicAdd(next, 1u) : 0);
}
