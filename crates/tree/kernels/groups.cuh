// How one launch shares its blocks among the queues of nodes that are searched on chip.
#pragma once
#include "cut.cuh"

// The nodes of one size. Each is searched in `parts` tasks, which take turns at its draws and each
// write one cut.
struct Group {
  u32 first_block, team_size, nodes, parts, first_cut;
};

struct ChipArgs {
  Batch batch;
  Cut* cuts;
  // A group that is not in this launch has no blocks.
  Group groups[LARGE];

  // The size that this block serves.
  __device__ u32 size() const {
    u32 size = 0;
    while (size + 1 < LARGE && blockIdx.x >= groups[size + 1].first_block) ++size;
    return size;
  }

  // The number of this thread's team within its group.
  __device__ u32 team_number(const Group& group) const {
    return (blockIdx.x - group.first_block) * (blockDim.x / group.team_size) +
           threadIdx.x / group.team_size;
  }

  // A team past the end of its queue gets a node of no rows.
  __device__ Open node(u32 size, u32 index, bool exists) const {
    return exists ? batch.open[batch.queues[batch.queue_starts[size] + index]] : Open{};
  }
};
