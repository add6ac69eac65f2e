// A team is a power-of-two number of threads that work on one thing together.
//
// A WarpTeam is 1 to 32 lanes, so that one warp can serve many small things. A BlockTeam is a whole
// block. The teams that share a warp form a crew: all threads of a crew must make the same calls in
// the same order, so a team with nothing to do goes through the motions.
#pragma once
#include "types.cuh"

constexpr u32 ALL_LANES = 0xffffffffu;

struct Plus {
  template <class T>
  __device__ T operator()(T a, T b) const {
    return a + b;
  }
};

struct Least {
  template <class T>
  __device__ T operator()(T a, T b) const {
    return b < a ? b : a;
  }
};

struct Greatest {
  template <class T>
  __device__ T operator()(T a, T b) const {
    return a < b ? b : a;
  }
};

// Applies a shuffle to each 32-bit word of a value.
template <class T, class Shuffle>
__device__ __forceinline__ T by_word(T value, Shuffle shuffle) {
  u32 words[sizeof(T) / 4];
  memcpy(words, &value, sizeof(T));
#pragma unroll
  for (u32 i = 0; i < sizeof(T) / 4; ++i) words[i] = shuffle(words[i]);
  memcpy(&value, words, sizeof(T));
  return value;
}

// The value held by the lane whose number differs from this one's in the bits of `mask`.
template <class T>
__device__ __forceinline__ T from_partner(T value, u32 mask) {
  return by_word(value, [&](u32 word) { return __shfl_xor_sync(ALL_LANES, word, mask); });
}

template <class T>
__device__ __forceinline__ T from_lane(T value, u32 lane) {
  return by_word(value, [&](u32 word) { return __shfl_sync(ALL_LANES, word, lane); });
}

// What a scan gives each thread: the values of the threads ahead of it, and of all, combined.
template <class T>
struct Scanned {
  T before, total;
};

enum Direction { FORWARDS, BACKWARDS };

struct WarpTeam {
  static constexpr bool SPANS_WARPS = false;
  u32 size, rank;

  __device__ explicit WarpTeam(u32 size) : size(size), rank(threadIdx.x & (size - 1)) {}

  __device__ void sync() const { __syncwarp(); }

  // A bit for each of the team's lanes.
  __device__ u32 votes(bool mine) const {
    return __ballot_sync(ALL_LANES, mine) >> (threadIdx.x % 32 - rank) & ALL_LANES >> (32 - size);
  }

  __device__ bool any(bool mine) const { return votes(mine) != 0; }

  // For loops and branches that hold team calls.
  __device__ bool any_in_crew(bool mine) const { return __any_sync(ALL_LANES, mine); }

  template <class T>
  __device__ T from_leader(T value) const {
    return from_lane(value, threadIdx.x % 32 - rank);
  }

  // The next thread's value; anything at all for the last thread.
  template <class T>
  __device__ T from_next(T value) const {
    return from_lane(value, (threadIdx.x + 1) % 32);
  }

  // `combine` must be commutative and associative, here and in `scan`.
  template <class T, class Combine>
  __device__ T reduce(T value, Combine combine) const {
    for (u32 step = 1; step < size; step *= 2) value = combine(value, from_partner(value, step));
    return value;
  }

  // Each 32-bit word's greatest value, as an unsigned number.
  template <class T>
  __device__ T greatest(T value) const {
#if defined(__CUDACC_VER_MAJOR__) && __CUDA_ARCH__ >= 800
    if (size == 32)
      return by_word(value, [](u32 own) { return __reduce_max_sync(ALL_LANES, own); });
#endif
    for (u32 step = 1; step < size; step *= 2) {
      value = by_word(value, [&](u32 own) { return max(own, from_partner(own, step)); });
    }
    return value;
  }

  // Each step doubles the group of lanes whose total a thread knows.
  template <Direction DIRECTION = FORWARDS, class T, class Combine>
  __device__ Scanned<T> scan(T value, Combine combine, T nothing) const {
    Scanned<T> result{nothing, value};
    for (u32 step = 1; step < size; step *= 2) {
      const T other = from_partner(result.total, step);
      if (((rank & step) != 0) == (DIRECTION == FORWARDS)) {
        result.before = combine(result.before, other);
      }
      result.total = combine(result.total, other);
    }
    return result;
  }
};

// The block has 32 to 1,024 threads.
struct BlockTeam {
  static constexpr bool SPANS_WARPS = true;
  u32 size, rank;

  __device__ BlockTeam() : size(blockDim.x), rank(threadIdx.x) {}

  __device__ void sync() const { __syncthreads(); }
  __device__ bool any(bool mine) const { return __syncthreads_or(mine); }

  // The crew is this team alone, whose threads all pass the same value.
  __device__ bool any_in_crew(bool ours) const { return ours; }

  template <class T>
  __device__ T from_leader(T value) const {
    return among_warps(value, 0);
  }

  template <class T>
  __device__ T from_next(T value) const {
    const T in_warp = from_lane(value, (rank + 1) % 32);
    const T next_warp = among_warps(value, (rank + 32) % size / 32);
    return rank % 32 == 31 ? next_warp : in_warp;
  }

  template <class T, class Combine>
  __device__ T reduce(T value, Combine combine) const {
    const WarpTeam warps(size / 32);
    return warps.reduce(among_warps(WarpTeam(32).reduce(value, combine), warps.rank), combine);
  }

  template <class T>
  __device__ T greatest(T value) const {
    const WarpTeam lanes(32);
    return lanes.greatest(among_warps(lanes.greatest(value), WarpTeam(size / 32).rank));
  }

  // Every warp repeats the scan over the warps' totals, which saves a barrier.
  template <Direction DIRECTION = FORWARDS, class T, class Combine>
  __device__ Scanned<T> scan(T value, Combine combine, T nothing) const {
    const WarpTeam warps(size / 32);
    const Scanned<T> inner = WarpTeam(32).scan<DIRECTION>(value, combine, nothing);
    const Scanned<T> outer =
        warps.scan<DIRECTION>(among_warps(inner.total, warps.rank), combine, nothing);
    return {combine(from_lane(outer.before, rank / 32), inner.before), outer.total};
  }

 private:
  // The value held by the first lane of `warp`.
  template <class T>
  __device__ T among_warps(T value, u32 warp) const {
    __shared__ T scratch[32];
    if (rank % 32 == 0) scratch[rank / 32] = value;
    __syncthreads();
    value = scratch[warp];
    __syncthreads();
    return value;
  }
};

// Takes `amount` from `counters[counter]` for each lane that `wants` to, with one atomic operation
// for the lanes of a warp that name the same counter. Returns where this lane's part starts.
__device__ __forceinline__ u32 reserve(u32* counters, u32 counter, bool wants, u32 amount) {
  const u32 peers = __match_any_sync(ALL_LANES, wants ? counter : ~0u);
  const u32 ahead = __popc(peers & ((1u << threadIdx.x % 32) - 1));
  u32 start = 0;
  if (wants && ahead == 0) start = atomicAdd(counters + counter, amount * __popc(peers));
  return from_lane(start, __ffs(peers) - 1) + amount * ahead;
}
