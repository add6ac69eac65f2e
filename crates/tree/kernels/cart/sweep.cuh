// Finds the best cut among sorted rows that a team holds, ITEMS to a thread.
#pragma once
#include "cart/cut.cuh"
#if BY_CLASS
#include "cart/tallies/classes.cuh"
#else
#include "cart/tallies/sums.cuh"
#endif

// The best cut that one thread has been offered in one pass, of those that keep the limits. It must
// be offered them in rising order. The twin of `consider` in src/train/cart/cpu/search.rs.
struct Leader {
  const Batch& batch;
  const Open& node;
  const Pass& pass;
  double min_leaf_weight, score = -infinity();
  ForChildren for_children = {};
  i32 sign;
  // How many sizes the left side may have.
  u32 sizes;
  u32 key = 0, next = 0;

  __device__ Leader(const Batch& batch, const Open& node, const Pass& pass)
      : batch(batch),
        node(node),
        pass(pass),
        min_leaf_weight(batch.trees[node.tree].min_leaf_weight),
        sign(MONOTONIC ? batch.monotonic[pass.feature] : 0),
        sizes(batch.min_leaf_rows <= node.rows / 2 ? node.rows + 1 - 2 * batch.min_leaf_rows : 0) {}

  __device__ bool wants(u32 left_rows, u32 left_key, u32 right_key) const {
    return (left_rows - batch.min_leaf_rows < sizes) & pass.cuts_between(left_key, right_key);
  }

  __device__ void offer(double offered, Sums left, Sums right, u32 left_key, u32 right_key) {
    if (!(offered > score)) return;
    if (min_leaf_weight > 0.0) {
      const double lighter = real(min(left.weight, right.weight));
      if ((FRACTIONAL ? lighter / node.weight_factor : lighter) < min_leaf_weight) return;
    }
#if TALLIED
    for_children = left;
#elif WEIGHED
    for_children = {left.weight};
#else
    if (sign != 0) {
      const Scale scale(batch, node, 0);
      const auto predict = [&](Sums side) {
        return scale.origin + real(side.sum) / real(side.weight) / scale.factor;
      };
      const double lower = predict(sign > 0 ? left : right);
      const double upper = predict(sign > 0 ? right : left);
      const Bounds bounds = batch.bounds[node.start / 2];
      if (!(bounds.low <= lower && lower <= upper && upper <= bounds.high)) return;
      for_children = (lower + upper) / 2.0;
    }
#endif
    score = offered, key = left_key, next = right_key;
  }

  __device__ void improve(Cut& best) const {
    if (score >= best.score && score > -infinity()) {
      best = Better()(best, pass.cut(Key{node.key}, score, key, next, for_children));
    }
  }
};

// Improves this thread's `best`. Its first item has `first` of the node's rows ahead of it, and
// `keys` ends with the key of the item after its last. See score_cuts for the rest.
template <class Team, class Rows>
__device__ __forceinline__ void sweep(const Team& team, const Batch& batch, const Open& node,
                                      const Pass& pass, const Rows& rows, u32 first,
                                      const u32 (&keys)[ITEMS + 1], const Carry* earlier,
                                      const Carry* all, void* shared, Cut& best) {
  Leader leader(batch, node, pass);
  u32 wanted = 0;
#pragma unroll
  for (u32 i = 0; i < ITEMS; ++i) {
    wanted |= u32(rows.has(i) & leader.wants(first + i + 1, keys[i], keys[i + 1])) << i;
  }
  score_cuts(team, batch, node, rows, wanted, earlier, all, shared,
             [&](u32 i, double score, Sums left, Sums right) {
               leader.offer(score, left, right, item(keys, i), item(keys + 1, i));
             });
  leader.improve(best);
}

// As `sweep`, for unsorted rows and the one cut that has this thread's items `lefts` on its left.
// All of the team get the same `best`.
template <class Team, class Rows>
__device__ __forceinline__ void try_cut(const Team& team, const Batch& batch, const Open& node,
                                        const Pass& pass, const Rows& rows, u32 lefts, Cut& best) {
  Leader leader(batch, node, pass);
  score_cut(team, batch, node, rows, lefts,
            [&](u32 left_rows, double score, Sums left, Sums right) {
              if (leader.wants(left_rows, 0, 1)) leader.offer(score, left, right, 0, 1);
            });
  leader.improve(best);
}
