// Launches kernels from one thread of a kernel. A launch that fails tells the host nothing, so each
// is checked, and none follows the first that fails.
#pragma once
#include "types.cuh"

struct Launcher {
  // The error of the launch that failed, or 0.
  u32* failure;

  // The kernel runs after this thread's earlier launches. No blocks means no launch.
  template <class Args>
  __device__ __forceinline__ void operator()(void (*kernel)(Args), const Args& args, u32 blocks,
                                             u32 threads, u32 shared_bytes = 0) const {
    if (blocks == 0 || *failure != 0) return;
    kernel<<<blocks, threads, shared_bytes>>>(args);
    *failure = cudaGetLastError();
  }

  // One thread of the kernel runs after this grid and all its launches, and sees what they wrote.
  template <class Args>
  __device__ __forceinline__ void afterwards(void (*kernel)(Args), const Args& args) const {
    if (*failure != 0) return;
    kernel<<<1, 1, 0, cudaStreamTailLaunch>>>(args);
    *failure = cudaGetLastError();
  }
};
