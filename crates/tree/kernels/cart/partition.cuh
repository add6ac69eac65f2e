// The steps from a node's best cut to its two children, for teams of any size.
#pragma once
#include "cart/cut.cuh"
#include "cart/leaf_limit.cuh"
#include "cart/open.cuh"
#include "cart/slots.cuh"

__device__ __forceinline__ Rule rule_of(const Batch& batch, const Open& node, const Cut& cut) {
  return {batch.column(node, cut.feature),
          Key{node.key},
          cut.feature,
          cut.low,
          cut.high,
          cut.missing_left};
}

// A node that is being split.
struct Parent {
  Open node;
  Cut cut;
  Bounds bounds;
  // The place of the left child among the tree's nodes.
  u32 left_place;
  // The rows that have gone to each side so far, and whether any was missing.
  u32 lefts, rights, saw_missing;

  __device__ Rule rule(const Batch& batch) const { return rule_of(batch, node, cut); }
};

// The best of `count` cuts, for all of a team.
template <class Team>
__device__ Cut best_of(const Team& team, const Cut* cuts, u32 count) {
  Cut best = Cut::none();
  for (u32 at = team.rank; at < count; at += team.size) best = Better()(best, cuts[at]);
  return team.reduce(best, Better());
}

// If the node's best cut is not worth making, it becomes a leaf and the result has no rows.
template <class Team>
__device__ Parent choose(const Team& team, const Batch& batch, const Open& node, const Cut& best) {
  Parent parent{node, best};
  const double gain = Criterion::gain(batch.measure(node), parent.cut.score);
  const TreeState& tree = batch.trees[node.tree];
  bool splits = best.exists() && !(gain < tree.min_gain);
  if (splits && batch.gains) {
    parent.node.grade = grade_of(batch, node, gain);
    splits = parent.node.grade <= tree.last_grade;
  }
  const bool leads = splits && team.rank == 0;
  parent.left_place = team.from_leader(reserve(batch.node_counts, node.tree, leads, 2));
  if (leads && batch.gains) {
    batch.gains[2 * u64(tree.start) + node.place] = gain;
    atomicAdd(batch.grade_counts + u64(node.tree) * GRADES + parent.node.grade, 1u);
  }
  if (MONOTONIC && splits) parent.bounds = batch.bounds[node.start / 2];
  if (!splits) {
    if (node.rows > 0) leave_pending(team, batch, node, batch.entries);
    parent.node.rows = 0;
    parent.cut = Cut::none();
  }
  return parent;
}

struct Sides {
  u32 lefts, rights;

  __device__ Sides operator+(Sides other) const {
    return {lefts + other.lefts, rights + other.rights};
  }
};

// Moves the entries in a team's slots to the next level's list: left rows fill the node's range
// from the front, and right rows from the back. A warp's neighbouring lanes must have neighbouring
// slots. `claim` is given the team's counts, and returns how many each side had before. Returns
// whether this thread met a missing value.
template <class Team, class Claim>
__device__ __forceinline__ bool place_entries(const Team& team, const Batch& batch,
                                              const Open& node, const Rule& rule, Slots holds,
                                              const Entry (&entries)[ITEMS],
                                              const u32 (&ranks)[ITEMS], Claim claim) {
  const WarpTeam lanes(min(team.size, 32u));
  u32 left_bits = 0, count = 0;
  bool saw_missing = false;
#pragma unroll
  for (u32 i = 0; i < ITEMS; ++i) {
    left_bits |= u32(holds(i) & rule.goes_left(ranks[i])) << i;
    saw_missing |= holds(i) & (ranks[i] == rule.column.missing);
    count += holds(i);
  }
  const u32 lefts = __popc(left_bits);
  const Scanned<Sides> scanned = team.scan(Sides{lefts, count - lefts}, Plus(), Sides{});
  Sides before = lanes.from_leader(claim(scanned.total) + scanned.before);
#pragma unroll
  for (u32 i = 0; i < ITEMS; ++i) {
    const bool left = left_bits >> i & 1;
    const u32 votes = lanes.votes(left), lefts_ahead = __popc(votes & ((1u << lanes.rank) - 1));
    const u32 to = left ? before.lefts + lefts_ahead
                        : node.rows - 1 - (before.rights + lanes.rank - lefts_ahead);
    if (holds(i)) batch.next_entries[node.start + to] = entries[i];
    before = before + Sides{u32(__popc(votes)), lanes.size - __popc(votes)};
  }
  return saw_missing;
}

// As place_entries, for up to ITEMS entries a thread from `from` on.
template <class Team, class Claim>
__device__ __forceinline__ bool move_entries(const Team& team, const Batch& batch, const Open& node,
                                             const Rule& rule, u32 from, Claim claim) {
  // Each warp takes a run, so that rows keep their order.
  const u32 lanes = min(team.size, 32u), lane = team.rank % 32;
  const Slots slots{from + (team.rank - lane) * ITEMS + lane, lanes, node.rows};
  Entry entries[ITEMS];
  u32 ranks[ITEMS];
  slots.gather(batch.entries + node.start, rule.column, entries, ranks);
  return place_entries(team, batch, node, rule, slots, entries, ranks, claim);
}

// Writes the split into its tree, once the rows have moved.
__device__ __forceinline__ void write_split(const Batch& batch, const Parent& parent,
                                            const Rule& rule) {
  // Where the node saw no missing value, later ones follow most of the rows.
  const bool missing_left = parent.saw_missing ? rule.missing_left : parent.lefts > parent.rights;
  const u32 tag = parent.cut.feature | (missing_left ? Node::MISSING_LEFT : 0);
  node_in_tree(batch, parent.node) = {rule.threshold, tag, parent.left_place};
}

template <class Team>
__device__ void open_child(const Team& team, const Batch& batch, const Parent& parent, bool right) {
  Open child = parent.node;
  child.key = Key{child.key}.child(right).bits;
  child.constants |= parent.cut.constants;
  child.start += right ? parent.lefts : 0;
  child.rows = right ? parent.rights : parent.lefts;
  child.place = parent.left_place + right;
  Bounds bounds = parent.bounds;
#if WEIGHED
  const Side<u32> left = parent.cut.for_children;
  child.weight = right ? child.weight - left.weight : left.weight;
  if (TALLIED) child.positives = right ? child.positives - left.sum : left.sum;
#else
  const i32 sign = MONOTONIC ? batch.monotonic[parent.cut.feature] : 0;
  if (sign != 0 && (sign > 0) == right) bounds.low = parent.cut.for_children;
  if (sign != 0 && (sign > 0) != right) bounds.high = parent.cut.for_children;
#endif
  open_node(team, batch, child, bounds);
}
