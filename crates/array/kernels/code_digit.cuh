// What the two radix sorts of users' arrays share: how they see keys and values, and their tile.
//
// Defines: VALUE, the type; MOVE_ITEMS; MOVES_AT_ONCE; and those of pair.cuh.
#pragma once
#include "pair.cuh"
#include "radix.cuh"

extern __shared__ __align__(16) u8 shared_bytes[];

// The keys that a block moves at a time, and the blocks that a multiprocessor should hold. A few
// large tiles beat many small ones, since each digit's keys then fill more of the lines they write.
constexpr u32 MOVE_TILE = RADIX_THREADS * MOVE_ITEMS;
constexpr u32 MOVE_BLOCKS = 2;

// One byte of a key's code, from bit `shift` up.
struct CodeDigit {
  Order order;
  u32 shift;

  __device__ u32 values() const { return MAX_DIGITS; }
  __device__ u32 of(KEY key) const {
    // An integer's code flips fixed bits, which is cheaper after the shift.
    const u32 bits = FLOAT ? u32(code_of(order, key) >> shift)
                           : u32(key >> shift) ^ u32(order.encode(0) >> shift);
    return bits % MAX_DIGITS;
  }
  __device__ KEY last() const { return order.decode(~Code(0)); }
};

// The values of the segment at `start`. Where there are none, it is a whole row, and they are the
// keys' indices.
struct Values {
  const VALUE* first;

  __device__ Values(const VALUE* all, u64 start) : first(all ? all + start : nullptr) {}
  __device__ VALUE operator()(u64 at) const { return first ? first[at] : VALUE(at); }
};
