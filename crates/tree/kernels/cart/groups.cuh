// How one launch shares its blocks among the queues of nodes that are searched on chip.
#pragma once
#include "cart/cut.cuh"

// The nodes of one size. Each is searched in `parts` tasks, which share its draws and each
// write one cut. A task that has the node to itself also moves its rows.
struct Group {
  u32 first_block, team_size, nodes, parts, first_cut;
};

struct ChipArgs {
  Batch batch;
  Cut* cuts;
  // The features whose ranks a search has room for at once.
  u32 rank_buffers;
  // A group that is not in this launch has no blocks.
  Group groups[LARGE];

  // Counted from the end, so that the largest nodes start first.
  static __device__ u32 block() { return gridDim.x - 1 - blockIdx.x; }

  // The size that this block serves.
  __device__ u32 size() const {
    u32 size = 0;
    while (size + 1 < LARGE && block() >= groups[size + 1].first_block) ++size;
    return size;
  }

  // The number of this thread's team within its group.
  __device__ u32 team_number(const Group& group) const {
    return (block() - group.first_block) * (blockDim.x / group.team_size) +
           threadIdx.x / group.team_size;
  }

  // A team past the end of its queue gets a node of no rows.
  __device__ Open node(u32 size, u32 index, bool exists) const {
    return exists ? batch.open[batch.queues[batch.queue_starts[size] + index]] : Open{};
  }
};
