// Scores cuts from running sums of weight and weighted target: regression, and two classes.
#pragma once
#include "cart/batch.cuh"

using Sum = If<BINARY, Weight, Product>;
using Sums = Side<Sum>;

// A large node's tiles each pass on one `Carry` for each channel: here, one for each output.
using Carry = Sums;

__device__ __forceinline__ Sums sums_of(Weight weight, Target target) {
  return {weight, product<Sum>(weight, target)};
}

// Calls found(i, score, left, right) for each item i in `wanted`, for the cut just after it.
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
