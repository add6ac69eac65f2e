// Splits the nodes that were searched on chip, and opens their children; also opens the roots.
//
// Reads the cuts and this level's entries. Writes the trees' nodes, and the next level's entries,
// open nodes and queues. A block, a warp or part of one takes a node.
#include "cart/groups.cuh"
#include "cart/partition.cuh"

template <class Team>
__device__ __forceinline__ void move_all(const Team& team, const Batch& batch, Parent& parent,
                                         const Rule& rule) {
  const auto claim = [&](Sides more) {
    const Sides before{parent.lefts, parent.rights};
    parent.lefts += more.lefts, parent.rights += more.rights;
    return before;
  };
  bool saw_missing = false;
  for (u32 from = 0; team.any_in_crew(from < parent.node.rows); from += team.size * ITEMS) {
    saw_missing |= move_entries(team, batch, parent.node, rule, from, claim);
  }
  parent.saw_missing = team.any(saw_missing);
}

template <class Team>
__device__ __forceinline__ void split_node(const Team& team, const ChipArgs& args, u32 size) {
  const Batch& batch = args.batch;
  const Group group = args.groups[size];
  const u32 index = args.team_number(group);
  const bool exists = index < group.nodes;
  const Cut* cuts = args.cuts + group.first_cut + index * group.parts;
  const Open node = args.node(size, index, exists);
  const Cut best = group.parts > 1 ? best_of(team, cuts, exists ? group.parts : 0)
                   : exists        ? *cuts
                                   : Cut::none();
  Parent parent = choose(team, batch, node, best);

  const Rule rule = parent.rule(batch);
  if (group.parts > 1) {
    move_all(team, batch, parent, rule);
  } else {
    parent.lefts = parent.cut.lefts, parent.rights = parent.node.rows - parent.lefts;
    parent.saw_missing = parent.cut.saw_missing;
  }
  if (parent.node.rows > 0 && team.rank == 0) write_split(batch, parent, rule);
#pragma unroll 1
  for (u32 right = 0; right < 2; ++right) {
    team.sync();
    open_child(team, batch, parent, right);
  }
}

extern "C" __global__ void __launch_bounds__(128, 6)
    split_on_chip(const __grid_constant__ ChipArgs args) {
  const u32 size = args.size(), team_size = args.groups[size].team_size;
  if (team_size > 32) return split_node(BlockTeam(), args, size);
  split_node(WarpTeam(team_size), args, size);
}

// A block takes a tree.
extern "C" __global__ void __launch_bounds__(512) open_roots(const __grid_constant__ Batch batch) {
  const TreeState& tree = batch.trees[blockIdx.x];
  Open root{};
  root.key = tree.root_key;
  root.start = tree.start;
  root.rows = tree.rows;
  root.tree = blockIdx.x;
  if (WEIGHED) {
    Side<u32, u32> all{};
#pragma unroll 16
    for (u32 at = threadIdx.x; at < root.rows; at += blockDim.x) {
      const Entry entry = batch.next_entries[root.start + at];
      all = all + Side<u32, u32>{entry.count(), entry.count() * entry.binary_label()};
    }
    all = BlockTeam().reduce(all, Plus());
    root.weight = all.weight, root.positives = all.sum;
  }
  if (threadIdx.x == 0) batch.node_counts[blockIdx.x] = 1;
  open_node(BlockTeam(), batch, root, {-infinity(), infinity()});
}

// Between levels, under `max_leaf_nodes`. A block takes a tree.
extern "C" __global__ void limit_leaves(const __grid_constant__ Batch batch) {
  find_last_grade(batch, blockIdx.x);
}
