// Reads items 16 bytes at a time. A span is what a block reads in SUM_STEPS steps.
//
// Defines: SUM_THREADS; SUM_STEPS.
#pragma once
#include "team.cuh"

template <class T>
struct alignas(16) Vector {
  static constexpr u32 LEN = 16 / sizeof(T);
  T items[LEN];
};

// `at` is a multiple of 16 bytes.
template <class T>
__device__ __forceinline__ Vector<T> load_vector(const T* at) {
  const uint4 words = *reinterpret_cast<const uint4*>(at);
  Vector<T> vector;
  memcpy(&vector, &words, sizeof vector);
  return vector;
}

__device__ __forceinline__ bool is_aligned(const void* at) { return u64(at) % 16 == 0; }

// Calls `visit(item, index)` for this thread's items of this block's spans, in rising order. Which
// items those are does not depend on their address.
template <class T, class Visit>
__device__ __forceinline__ void for_each_item(const T* items, u64 len, Visit visit) {
  constexpr u32 LEN = Vector<T>::LEN, STEP = SUM_THREADS * LEN, SPAN = STEP * SUM_STEPS;
  constexpr u32 IN_FLIGHT = sizeof(T) < 4 ? 2 : 4;
  for (u64 start = u64(blockIdx.x) * SPAN; start < len; start += u64(gridDim.x) * SPAN) {
    const u64 end = min(start + SPAN, len);
    u64 at = start + threadIdx.x * LEN;
    if (end - start == SPAN && is_aligned(items)) {
#pragma unroll 1
      for (; at < end; at += IN_FLIGHT * STEP) {
        Vector<T> vectors[IN_FLIGHT];
#pragma unroll
        for (u32 v = 0; v < IN_FLIGHT; v++) vectors[v] = load_vector(items + at + v * STEP);
#pragma unroll
        for (u32 i = 0; i < IN_FLIGHT * LEN; i++) {
          visit(vectors[i / LEN].items[i % LEN], at + i / LEN * STEP + i % LEN);
        }
      }
    }
#pragma unroll 1
    for (; at < end; at += STEP) {
#pragma unroll 4
      for (u32 i = 0; i < LEN; i++) {
        if (at + i < end) visit(items[at + i], at + i);
      }
    }
  }
}

// Counts in shared memory, and adds to `totals` at the end. `count(counts)` does the counting.
template <u32 MAX_BINS, class Count>
__device__ __forceinline__ void count_on_chip(u32 bins, u64* totals, Count count) {
  __shared__ u32 counts[MAX_BINS];
  for (u32 bin = threadIdx.x; bin < bins; bin += SUM_THREADS) counts[bin] = 0;
  __syncthreads();
  count(counts);
  __syncthreads();
  for (u32 bin = threadIdx.x; bin < bins; bin += SUM_THREADS) {
    if (counts[bin] > 0) atomicAdd(totals + bin, u64(counts[bin]));
  }
}
