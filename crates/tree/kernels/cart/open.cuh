// Looks at a new node: makes it a leaf, or measures it and puts it in a queue for the next level.
//
// A team strides over the node's entries, however many there are. A node of no rows stands for a
// team with nothing to do.
#pragma once
#include "cart/batch.cuh"

__device__ __forceinline__ Node& node_in_tree(const Batch& batch, const Open& node) {
  return batch.nodes[2 * u64(batch.trees[node.tree].start) + node.place];
}

// Makes a leaf whose statistics the host is to compute: from its entries, or if TALLIED from the
// two classes' weights, which it then holds in place of its first entry.
template <class Team>
__device__ void leave_pending(const Team& team, const Batch& batch, const Open& node,
                              const Entry* entries) {
  if (!TALLIED && entries != batch.leaf_entries) {
    for (u32 at = team.rank; at < node.rows; at += team.size) {
      batch.leaf_entries[node.start + at] = entries[node.start + at];
    }
  }
  if (team.rank != 0) return;
  TreeState& tree = batch.trees[node.tree];
  const u64 tally = u64(node.positives) << 32 | (node.weight - node.positives);
  const double value = TALLIED ? __longlong_as_double(i64(tally)) : double(node.start - tree.start);
  node_in_tree(batch, node) = {value, Node::LEAF | node.rows, Node::PENDING};
  if (!tree.has_pending_leaves) tree.has_pending_leaves = 1;
}

// The weight of some rows, and the least and greatest of their targets.
struct Spread {
  using Y = If<LABELS, u32, double>;
  Weight weight;
  Y low, high;

  static __device__ Spread none() {
    return LABELS ? Spread{0, Y(~0u), 0} : Spread{0, Y(infinity()), Y(-infinity())};
  }
  __device__ Spread operator+(const Spread& other) const {
    return {weight + other.weight, Least()(low, other.low), Greatest()(high, other.high)};
  }
};

// Whether the column has two ranks among the entries. The first few nearly always settle that.
template <class Team>
__device__ bool varies(const Team& team, const Column column, const Entry* entries, u32 rows) {
  // The reads that a thread has under way at once.
  constexpr u32 READS = 4;
  const u32 first = rows ? column.rank(entries[0].row) : 0;
  bool found = false;
  for (u32 from = 1, step = team.size; team.any_in_crew(!found && from < rows);) {
    const u32 end = found ? 0 : min(rows, from + step);
    bool differs = false;
#pragma unroll 1
    for (u32 at = from + team.rank; at < end; at += READS * team.size) {
      u32 others[READS];
#pragma unroll
      for (u32 i = 0; i < READS; ++i) others[i] = entries[min(at + i * team.size, end - 1)].row;
#pragma unroll
      for (u32 i = 0; i < READS; ++i) differs |= column.rank(others[i]) != first;
    }
    found |= team.any(differs);
    from += step;
    step = min(4 * step, 64 * team.size);
  }
  return found;
}

// The twin of `Measure::take` in src/train/cart/cpu/measure.rs. Returns whether the targets are all
// the same, and sets `target` to one of them.
template <class Team>
__device__ bool measure(const Team& team, const Batch& batch, Open& node, const Entry* entries,
                        double& target) {
  if (TALLIED) {
    target = node.positives > 0;
    return node.positives == 0 || node.positives == node.weight;
  }
  if (WEIGHED) {
    const Column labels{(u8*)batch.labels, nullptr, 0, 4, 2};
    target = node.rows ? labels.rank(entries[0].row) : 0;
    return !varies(team, labels, entries, node.rows);
  }
  if (FRACTIONAL) {
    double heaviest = 0.0;
#pragma unroll 4
    for (u32 at = team.rank; at < node.rows; at += team.size) {
      heaviest = Greatest()(heaviest, batch.fraction(node, entries[at]));
    }
    node.weight_factor = weight_factor_for(team.reduce(heaviest, Greatest()), node.rows);
  }
  bool pure = true;
  node.widest = -1024;
  for (u32 output = 0; output < batch.output_count(); ++output) {
    Spread spread = Spread::none();
#pragma unroll(Team::SPANS_WARPS ? 8 : 4)
    for (u32 at = team.rank; at < node.rows; at += team.size) {
      const Entry entry = entries[at];
      const Spread::Y y =
          LABELS ? batch.label(entry, output) : Spread::Y(batch.value(entry, output));
      spread = spread + Spread{batch.weight(node, entry), y, y};
    }
    spread = team.reduce(spread, Plus());
    node.weight = spread.weight;
    pure &= spread.low == spread.high;
    target = spread.low;
    if (!LABELS && node.rows >= 2) {
      const double origin =
          Criterion::KEEPS_POSITIVE ? positive_origin(spread.low, spread.high) : spread.low;
      const i32 exponent = exponent_above(spread.high - origin);
      node.widest = max(node.widest, exponent);
      if (team.rank == 0) batch.range(node, output) = {origin, exponent};
    }
  }
  return pure;
}

// Whether the first and the last row differ in any of the first few draws, a draw to a lane. That
// settles most nodes in one read.
template <class Team>
__device__ bool differs_at_a_glance(const Team& team, const Batch& batch, const Open& node,
                                    const Draws& draws, const Entry* entries, bool active) {
  bool differs = false;
  if (active && team.rank < min(batch.max_features, 8u)) {
    const Column column = batch.columns[draws.feature(team.rank)];
    differs = column.rank(entries[0].row) != column.rank(entries[node.rows - 1].row);
  }
  return team.any(differs);
}

// Sets the draws to search: max_features of them, or as many more as it takes to find enough that
// vary. Returns whether any may vary.
template <class Team>
__device__ bool find_draws(const Team& team, const Batch& batch, Open& node, const Entry* entries,
                           bool active) {
  node.first_draw = 0;
  node.end_draw = batch.max_features;
  if (batch.max_features == batch.features) return true;
  const Draws draws(Key{node.key}, batch.features, batch.max_features);
  u32 draw = active ? 0 : batch.features, feature = 0;
  u32 varying =
      differs_at_a_glance(team, batch, node, draws, entries, active && batch.min_varying == 1);
  while (true) {
    const bool wants_more = varying < batch.min_varying;
    while (wants_more && draw < batch.features && node.is_constant(feature = draws.feature(draw))) {
      ++draw;
    }
    const bool looking = wants_more && draw < batch.features;
    if (!team.any_in_crew(looking)) break;
    if (varies(team, batch.columns[feature], entries, looking ? node.rows : 0)) {
      if (varying++ == 0) node.first_draw = draw;
    } else if (looking) {
      node.constants |= Open::feature_bit(feature);
    }
    draw += looking;
  }
  node.end_draw = max(draw, batch.max_features);
  return varying > 0;
}

// `node` comes with its key, constants, start, rows, tree, place and grade, and if WEIGHED
// with its weights.
template <class Team>
__device__ void open_node(const Team& team, const Batch& batch, Open node, Bounds bounds) {
  const Entry* entries = batch.next_entries + node.start;
  double target = 0.0;
  const bool pure = measure(team, batch, node, entries, target);
  bool open = !pure && !batch.children_are_leaves && node.rows >= batch.min_split_rows;
  open &= find_draws(team, batch, node, entries, open);

  const u32 needed = u32(bit_length(max(node.rows, 2u) - 1)) - 1;
  const u32 size = needed <= batch.largest_size_on_chip ? needed : LARGE;
  const u32 turn = reserve(batch.next_counts, size, open && team.rank == 0, 1);
  if (open) {
    if (team.rank != 0) return;
    batch.open[node.start / 2] = node;
    if (MONOTONIC) batch.bounds[node.start / 2] = bounds;
    batch.next_queues[batch.queue_starts[size] + turn] = node.start / 2;
  } else if (node.rows > 0 && !(pure && batch.writes_pure_leaves)) {
    leave_pending(team, batch, node, batch.next_entries);
  } else if (node.rows > 0 && team.rank == 0) {
    node_in_tree(batch, node) = {target, Node::LEAF | node.rows, u32(node.weight)};
  }
}
