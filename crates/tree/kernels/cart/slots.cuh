// Reads a thread's share of a node's entries, and their ranks.
#pragma once
#include "common/column.cuh"
#include "common/entry.cuh"
#include "team_sort.cuh"

// ITEMS slots among a node's rows. A call says whether the node has slot i.
//
// A slot past the node's end reads as its last row, or as row 0 if it has none. With a condition on
// each read, the compiler would wait for some before it starts the rest.
struct Slots {
  u32 first, step, rows;

  __device__ u32 at(u32 i) const { return first + i * step; }
  __device__ bool operator()(u32 i) const { return at(i) < rows; }

  __device__ __forceinline__ void read(const Entry* list, Entry (&entries)[ITEMS]) const {
    const u32 last = max(rows, 1u) - 1, kept = rows ? ~0u : 0;
#pragma unroll
    for (u32 i = 0; i < ITEMS; ++i) {
      entries[i] = list[min(at(i), last)];
      entries[i].row &= kept;
    }
  }

  __device__ __forceinline__ void gather(const Entry* list, const Column& column,
                                         Entry (&entries)[ITEMS], u32 (&ranks)[ITEMS]) const {
    read(list, entries);
#pragma unroll
    for (u32 i = 0; i < ITEMS; ++i) ranks[i] = __ldg(column.word(entries[i].row));
#pragma unroll
    for (u32 i = 0; i < ITEMS; ++i) ranks[i] = column.rank_in(ranks[i], entries[i].row);
  }
};
