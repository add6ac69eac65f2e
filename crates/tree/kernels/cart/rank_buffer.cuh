// Holds the ranks of several features in shared memory, so that they are all asked for at once.
//
// A row's ranks lie side by side (see by_row.rs), and memory is read 64 bytes at a time. Asked for
// one feature at a time, those bytes would have left the cache before the next feature wanted them.
#pragma once
#include "team_sort.cuh"

// One feature's part. For each thread it has a word for each item, and the feature's number.
struct RankBuffer {
  static constexpr u32 WORDS = ITEMS + 1, EMPTY = ~0u;
  u32* words;

  __device__ RankBuffer(void* first, u32 number)
      : words((u32*)first + number * WORDS * blockDim.x) {}

  __device__ u32& word(u32 i) const { return words[i * blockDim.x + threadIdx.x]; }
  __device__ u32& feature() const { return word(ITEMS); }

  __device__ void fetch(u32 i, const u32* from) const {
#if defined(__CUDACC_VER_MAJOR__) && __CUDA_ARCH__ >= 800
    const u32 to = u32(__cvta_generic_to_shared(&word(i)));
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(to), "l"(from) : "memory");
#else
    word(i) = __ldg(from);
#endif
  }

  // Waits for all that this thread has fetched.
  static __device__ void wait() {
#if defined(__CUDACC_VER_MAJOR__) && __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_all;" ::: "memory");
#endif
  }

  // Moves the last `last` of a team's `count` sorted values to the front, through this buffer,
  // which is left empty.
  template <class Team, class T>
  __device__ void rotate(const Team& team, T (&values)[ITEMS], u32 count, u32 last) const {
    u32 parts[ITEMS][sizeof(T) / 4];
    memcpy(parts, values, sizeof(parts));
#pragma unroll
    for (u32 part = 0; part < sizeof(T) / 4; ++part) {
      team.sync();
#pragma unroll
      for (u32 i = 0; i < ITEMS; ++i) {
        const u32 from = team.rank * ITEMS + i;
        const u32 to = from >= count ? from : from + last - (from + last >= count ? count : 0);
        words[to % ITEMS * blockDim.x + threadIdx.x - team.rank + to / ITEMS] = parts[i][part];
      }
      team.sync();
#pragma unroll
      for (u32 i = 0; i < ITEMS; ++i) parts[i][part] = word(i);
    }
    memcpy(values, parts, sizeof(parts));
    feature() = EMPTY;
  }
};

static_assert(RankBuffer::WORDS * 4 == RANK_BUFFER_BYTES, "the host must allow for this");
