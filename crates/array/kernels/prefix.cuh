// Sums one number from each thread of a block.
#pragma once

#include "types.cuh"

template <class T>
struct Prefix {
  // The sum over earlier threads, and over all.
  T before, total;
};

// Every thread calls this, and a barrier must come between two calls.
template <u32 THREADS, class T>
__device__ __forceinline__ Prefix<T> block_prefix(T own) {
  __shared__ T warp_totals[THREADS / 32];
  const u32 lane = threadIdx.x % 32, warp = threadIdx.x / 32;

  T through = own;
#pragma unroll
  for (u32 step = 1; step < 32; step *= 2) {
    const T earlier = __shfl_up_sync(~0u, through, step);
    if (lane >= step) through += earlier;
  }
  if (lane == 31) warp_totals[warp] = through;
  __syncthreads();

  Prefix<T> prefix = {through - own, 0};
#pragma unroll
  for (u32 other = 0; other < THREADS / 32; other++) {
    if (other < warp) prefix.before += warp_totals[other];
    prefix.total += warp_totals[other];
  }
  return prefix;
}
