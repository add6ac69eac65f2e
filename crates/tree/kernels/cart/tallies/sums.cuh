// Scores cuts from running sums of weight and weighted target: regression, and two classes.
#pragma once
#include "cart/rough.cuh"

using Sum = If<BINARY, Weight, Product>;
using Sums = Side<Sum>;

// A large node's tiles each pass on one `Carry` for each channel: here, one for each output.
using Carry = Sums;

__device__ __forceinline__ Sums sums_of(Weight weight, Target target) {
  return {weight, product<Sum>(weight, target)};
}

// Those of the thread's `wanted` cuts that float32 cannot tell from the best of them.
__device__ __forceinline__ u32 contenders(const Open& node, Sums before,
                                          const Sums (&running)[ITEMS], Sums total, u32 wanted) {
  const Rough rough(node);
  const u32 all = rough.weight(total.weight);
  const float mean = __fdividef(float(rough.sum(total.sum)), float(all | 1));
  // These bound the roots of the scores.
  float uppers[ITEMS], lower = 0.0f;
#pragma unroll
  for (u32 i = 0; i < ITEMS; ++i) {
    const Sums left = before + running[i];
    const u32 weight = rough.weight(left.weight);
    const float deviation = fabsf(fmaf(-mean, float(weight), float(rough.sum(left.sum))));
    const float factor = rsqrtf(fmaf(float(weight), float(all - weight), 1.0f));
    uppers[i] = (deviation + Rough::ERROR) * factor;
    if (wanted >> i & 1) lower = fmaxf(lower, (deviation - Rough::ERROR) * factor);
  }
#pragma unroll
  for (u32 i = 0; i < ITEMS; ++i) wanted &= ~(u32(uppers[i] < lower) << i);
  return wanted;
}

// Calls found(i, score, left, right) for each item i in `wanted` whose cut, just after it, could be
// the thread's best.
//
// `rows` gives the weight and target of the thread's items. `earlier` and `all` are the carries of
// the tiles before this one and of the whole node, or null if the team holds the whole node.
template <class Team, class Rows, class Found>
__device__ __forceinline__ void score_cuts(const Team& team, const Batch& batch, const Open& node,
                                           const Rows& rows, u32 wanted, const Carry* earlier,
                                           const Carry* all, void*, Found found) {
  Measure measure = batch.measure(node);
  double scores[ITEMS] = {};
  for (u32 output = 0; output < batch.output_count(); ++output) {
    const Scale scale(batch, node, output);
    measure.base = scale.origin * scale.factor;
    Sums running[ITEMS], mine{};
#pragma unroll
    for (u32 i = 0; i < ITEMS; ++i) {
      if (rows.has(i)) mine = mine + sums_of(rows.weight(i), rows.target(i, scale));
      running[i] = mine;
    }
    const Scanned<Sums> scanned = team.scan(mine, Plus(), Sums{});
    const Sums before = earlier ? earlier[output] + scanned.before : scanned.before;
    const Sums total = all ? all[output] : scanned.total;
    if constexpr (SCREENS && !MONOTONIC) {
      // Under a limit on the weights, the best of them may not be allowed.
      if (!(batch.trees[node.tree].min_leaf_weight > 0.0)) {
        wanted = contenders(node, before, running, total, wanted);
      }
      for (; wanted; wanted &= wanted - 1) {
        const u32 i = __ffs(wanted) - 1;
        const Sums left = before + item(running, i), right = total - left;
        found(i, Criterion::score(measure, left, right, 1.0), left, right);
      }
    }
#pragma unroll
    for (u32 i = 0; i < ITEMS; ++i) {
      if (!(wanted >> i & 1)) continue;
      const Sums left = before + running[i], right = total - left;
      const double score = Criterion::score(measure, left, right, scale.share);
      scores[i] = MANY_OUTPUTS ? scores[i] + score : score;
      if (output + 1 == batch.output_count()) found(i, scores[i], left, right);
    }
  }
}

// The rows on the left of a cut, and on both sides.
struct Halved {
  Sums left, all;
  u32 left_rows;

  __device__ Halved operator+(const Halved& other) const {
    return {left + other.left, all + other.all, left_rows + other.left_rows};
  }
};

// Calls found(left rows, score, left, right) for the cut that has the thread's items `lefts` on its
// left. The team holds the whole node.
template <class Team, class Rows, class Found>
__device__ __forceinline__ void score_cut(const Team& team, const Batch& batch, const Open& node,
                                          const Rows& rows, u32 lefts, Found found) {
  Measure measure = batch.measure(node);
  double total = 0.0;
  for (u32 output = 0; output < batch.output_count(); ++output) {
    const Scale scale(batch, node, output);
    measure.base = scale.origin * scale.factor;
    Halved mine{{}, {}, u32(__popc(lefts))};
#pragma unroll
    for (u32 i = 0; i < ITEMS; ++i) {
      const Sums row = sums_of(rows.weight(i), rows.target(i, scale));
      mine.all = mine.all + row;
      if (lefts >> i & 1) mine.left = mine.left + row;
    }
    const Halved cut = team.reduce(mine, Plus());
    const Sums right = cut.all - cut.left;
    if (cut.left.weight == 0 || right.weight == 0) continue;
    const double score = Criterion::score(measure, cut.left, right, scale.share);
    total = MANY_OUTPUTS ? total + score : score;
    if (output + 1 == batch.output_count()) found(cut.left_rows, total, cut.left, right);
  }
}

// Writes the carries of the block's tile.
template <class Rows>
__device__ __forceinline__ void sum_tile(const Batch& batch, const Open& node, const Rows& rows,
                                         Carry* carries) {
  for (u32 output = 0; output < batch.output_count(); ++output) {
    const Scale scale(batch, node, output);
    Sums mine{};
#pragma unroll
    for (u32 i = 0; i < ITEMS; ++i) {
      if (rows.has(i)) mine = mine + sums_of(rows.weight(i), rows.target(i, scale));
    }
    mine = BlockTeam().reduce(mine, Plus());
    if (threadIdx.x == 0) carries[output] = mine;
  }
}
