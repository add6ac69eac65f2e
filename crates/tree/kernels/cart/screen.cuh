// Bounds the best score that a feature can have in a node on chip, for a quarter of the work of
// sorting it. A team counts its rows into one bin for each thread.
#pragma once
#include "cart/masses.cuh"
#include "cart/survey.cuh"

template <class Team>
struct Screen {
  const Team& team;
  // The team's, in shared memory. A bin's words are a block's threads apart.
  u32* bins;
  u32 held, weights[ITEMS], masses[ITEMS], sides[ITEMS];
  Balance balance;

  // `rows` has the thread's items, of which the first `held` exist.
  template <class Rows>
  __device__ __forceinline__ Screen(const Team& team, const Open& node, const Rows& rows,
                                    const Scale& scale, u32 held, void* room)
      : team(team), bins((u32*)room + (threadIdx.x - team.rank)), held(held) {
    const Rough rough(node);
    float targets[ITEMS];
    Reach reach;
    u32 sum = 0;
#pragma unroll
    for (u32 i = 0; i < ITEMS; ++i) {
      weights[i] = rough.weight(rows.weight(i));
      targets[i] = i < held ? rough.target(rows.target(i, scale)) : 0.0f;
      sum += Balance::share(weights[i], targets[i]);
      if (i < held) reach.add(weights[i], targets[i]);
    }
    sum = TALLIED ? rough.weight(node.positives) : team.reduce(sum, Plus());
    balance = {node, sum, BINARY && !FRACTIONAL ? reach : team.greatest(reach)};
#pragma unroll
    for (u32 i = 0; i < ITEMS; ++i) {
      masses[i] = balance.mass(weights[i], targets[i]);
      sides[i] = balance.is_above(targets[i]) ? blockDim.x : 0;
    }
  }

  // The bits of at least the rough score of every cut among these ranks, for all of the team.
  __device__ __forceinline__ u32 bound(const Column& column, const u32 (&ranks)[ITEMS],
                                       const Survey& survey) const {
    const RankBins places(survey.low(), survey.high(), survey.has_missing(), team.size);
    // A block has met since it last read the bins, in the survey.
    if (!Team::SPANS_WARPS) team.sync();
    Masses{}.write(bins + team.rank, blockDim.x);
    team.sync();
    places.exact ? count<true>(places, column, ranks) : count<false>(places, column, ranks);
    team.sync();

    const Masses own = Masses::read(bins + team.rank, blockDim.x);
    const Masses missing = Masses::read(bins + team.size - 1, blockDim.x);
    const Scanned<Masses> scanned = team.scan(own, Plus(), Masses{});
    const Masses before = scanned.before, after = scanned.total - before - own;
    const bool has_one_rank = places.has_one_rank(team.rank);
    float best = balance.most_fall(before, own, after, has_one_rank);
    if (survey.has_missing() && team.rank < places.count) {
      best = fmaxf(best, balance.most_fall(before + missing, own, after - missing, has_one_rank));
    }
    return team.greatest(places.ends_a_rank(team.rank) ? balance.score_above(best) : 0);
  }

 private:
  template <bool EXACT>
  __device__ __forceinline__ void count(const RankBins& places, const Column& column,
                                        const u32 (&ranks)[ITEMS]) const {
#pragma unroll
    for (u32 i = 0; i < ITEMS; ++i) {
      const u32 place = EXACT ? places.of_exact(ranks[i]) : places.of_mixed(ranks[i]);
      u32* const bin = bins + (ranks[i] == column.missing ? team.size - 1 : place);
      if (i < held) Masses::add_row(bin, blockDim.x, sides[i], masses[i], weights[i]);
    }
  }
};
