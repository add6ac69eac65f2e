// Rules out most of a large node's features before any gets a task, where a node draws many.
//
// A block takes 32 of a node's draws, and writes their `Screened`. Each lane has one draw, so a
// warp reads one row's ranks side by side, and no two of its lanes meet in a bank of shared memory.
#include "cart/large/task.cuh"
#include "cart/masses.cuh"

namespace {

constexpr u32 WARPS = SCREEN_THREADS / 32, OWN_BINS = 3, RANK_BINS = WARPS * OWN_BINS;
// The distance between a bin's words. Within one, the lanes' lie side by side.
constexpr u32 STRIDE = RANK_BINS * 32;

// A row of the node. One past its end has no weight.
struct RoughRow {
  u32 row, weight;
  float target;

  __device__ RoughRow(const Batch& batch, const Open& node, const Scale& scale, u32 at) {
    const Entry entry = batch.entries[node.start + min(at, node.rows - 1)];
    const Rough rough(node);
    row = entry.row, target = rough.target(scale.target(batch, entry));
    weight = at < node.rows ? rough.weight(batch.weight(node, entry)) : 0;
  }
};

// Also finds a weight that is enough for a side to keep the limits on leaves.
__device__ __forceinline__ Balance weigh(const Batch& batch, const Open& node, const Scale& scale,
                                         float& enough) {
  const BlockTeam team;
  u32 sum = 0;
  Reach reach;
#pragma unroll 8
  for (u32 at = team.rank; at < node.rows; at += team.size) {
    const RoughRow own(batch, node, scale, at);
    sum += Balance::share(own.weight, own.target);
    reach.add(own.weight, own.target);
  }
  reach = team.greatest(reach);
  const double least =
      batch.trees[node.tree].min_leaf_weight * (FRACTIONAL ? node.weight_factor : 1.0);
  enough = 1.0001f * fmaxf(float(least * power2(31 - Rough(node).weight_bits)),
                           float(reach.heaviest) * float(batch.min_leaf_rows - 1));
  return {node, team.reduce(sum, Plus()), reach};
}

// `bins` is the lane's first.
__device__ __forceinline__ void count(const Batch& batch, const Open& node, const Scale& scale,
                                      const Balance& balance, const Column& column,
                                      const RankBins& places, u32* bins) {
  for (u32 first = threadIdx.x / 32 * 32; first < node.rows; first += SCREEN_THREADS) {
    const RoughRow own(batch, node, scale, first + threadIdx.x % 32);
    const u32 signed_mass =
        balance.mass(own.weight, own.target) << 1 | balance.is_above(own.target);
#pragma unroll 1
    for (u32 lane = 0; lane < 32; lane += ITEMS) {
      u32 rows[ITEMS], words[ITEMS];
#pragma unroll
      for (u32 i = 0; i < ITEMS; ++i) {
        rows[i] = from_lane(own.row, lane + i), words[i] = __ldg(column.word(rows[i]));
      }
#pragma unroll
      for (u32 i = 0; i < ITEMS; ++i) {
        const u32 rank = column.rank_in(words[i], rows[i]), both = from_lane(signed_mass, lane + i);
        const u32 place = places.exact ? rank : places.of_mixed(rank);
        Masses::add_row(bins + 32 * (rank == column.missing ? RANK_BINS - 1 : place), STRIDE,
                        both % 2 * STRIDE, both / 2, BINARY ? 0 : from_lane(own.weight, lane + i));
      }
    }
  }
}

}  // namespace

extern "C" __global__ void __launch_bounds__(SCREEN_THREADS)
    screen_draws(const __grid_constant__ LargeArgs args) {
  __shared__ u32 all_bins[Masses::WORDS * STRIDE], uppers[32];
  const BlockTeam team;
  const Batch& batch = args.batch;
  const Open node = batch.large_node(blockIdx.x / args.screens);
  Screened& screened = args.screened[blockIdx.x];
  const u32 first_draw = node.first_draw + blockIdx.x % args.screens * 32;
  const u32 lane = team.rank % 32, warp = team.rank / 32;
  if (node.rows > args.most_screened_rows || first_draw >= node.end_draw) {
    if (warp == 0) screened.uppers[lane] = ~0u;
    if (team.rank == 0) screened.lower = 0;
    return;
  }
  const Draws draws(Key{node.key}, batch.features, batch.max_features);
  const Column column =
      batch.column(node, draws.feature(min(first_draw + lane, node.end_draw - 1)));
  const RankBins places(0, max(column.missing, 1u) - 1, column.has_missing, RANK_BINS);
  for (u32 at = team.rank; at < Masses::WORDS * STRIDE; at += team.size) all_bins[at] = 0;
  if (warp == 0) uppers[lane] = 0;
  const Scale scale(batch, node, 0);
  float enough;
  const Balance balance = weigh(batch, node, scale, enough);
  u32* const bins = all_bins + lane;
  count(batch, node, scale, balance, column, places, bins);
  team.sync();

  // Each warp takes a few bins of every draw, and leaves their sum in place of one for the others.
  Masses own[OWN_BINS], mine{}, before{}, total{};
#pragma unroll
  for (u32 i = 0; i < OWN_BINS; ++i) {
    own[i] = Masses::read(bins + 32 * (warp * OWN_BINS + i), STRIDE), mine = mine + own[i];
  }
  mine.write(bins + 32 * warp * OWN_BINS, STRIDE);
  team.sync();
  for (u32 other = 0; other < WARPS; ++other) {
    if (other == warp) before = total;
    total = total + Masses::read(bins + 32 * other * OWN_BINS, STRIDE);
  }
  const Masses missing = Masses::read(bins + 32 * (RANK_BINS - 1), STRIDE);
  float upper = 0.0f, lower = 0.0f;
#pragma unroll
  for (u32 i = 0; i < OWN_BINS; ++i) {
    const u32 bin = warp * OWN_BINS + i;
    for (u32 side = 0; side < 1u + (column.has_missing && bin < places.count); ++side) {
      const Masses start = side ? before + missing : before;
      const Masses left = start + own[i], right = total - left;
      upper = fmaxf(upper, balance.most_fall(start, own[i], right, places.has_one_rank(bin)));
      if (float(min(left.weight(), right.weight())) > enough)
        lower = fmaxf(lower, balance.least_fall(left, right));
    }
    before = before + own[i];
  }
  atomicMax(uppers + lane, balance.score_above(upper));
  const u32 reached = team.greatest(balance.score_below(lower));
  if (warp == 0) screened.uppers[lane] = uppers[lane];
  if (team.rank == 0) screened.lower = reached;
}
