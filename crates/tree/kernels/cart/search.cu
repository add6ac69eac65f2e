// Searches nodes that fit on chip. Reads their entries and ranks, and writes a cut for each task;
// where a node has one task, also the next level's entries.
//
// A team takes one node and some of its draws. It keeps the rows' weights and targets in shared
// memory. It gathers the ranks of a few features at a time, and for each it sorts them and sweeps,
// unless the screen shows that the feature cannot win. The team is part of a warp, or with
// WHOLE_BLOCK the block.
#include "cart/bucket_sort.cuh"
#include "cart/groups.cuh"
#include "cart/partition.cuh"
#include "cart/rank_buffer.cuh"
#include "cart/screen.cuh"
#include "cart/slots.cuh"
#include "cart/staged.cuh"
#include "cart/sweep.cuh"

extern __shared__ __align__(16) unsigned char shared_bytes[];

namespace {

// A smaller team has too few bins for a screen to rule much out, and one with fewer lanes times
// features saves too little by it.
constexpr u32 SCREENING_LANES = 8, SCREENING_WORK = 128;

// A drawn threshold needs only its two sides' sums, unless classes are kept apart.
constexpr bool SORTS = !RANDOM || BY_CLASS;

// The upper half of a score that is not negative, or else 0. Greater halves have greater scores.
__device__ __forceinline__ u32 upper_half(double score) {
  return u32(max(__double_as_longlong(score), 0ll) >> 32);
}

template <class Team>
struct Search {
  const Team& team;
  const Batch& batch;
  const Open& node;
  StagedRows staged;
  void* room;
  // Before the sort, item i of a thread is entry i * size + rank. This many exist.
  u32 held = (node.rows + team.size - 1 - team.rank) >> (31 - __clz(team.size));
  // The lowest two bits of each item's row, which say where in a word its rank lies.
  u32 row_ends = 0;
  Cut best = Cut::none();
  // The bits of a rough score that the team is known to have reached.
  u32 known = 0;

  __device__ __forceinline__ void stage(const Entry (&entries)[ITEMS]) {
    const Scale scale(batch, node, 0);
#pragma unroll
    for (u32 i = 0; i < ITEMS; ++i) {
      row_ends |= entries[i].row % 4 << 2 * i;
      staged.stage(place_of(i), node, scale, entries[i], i < held);
    }
    team.sync();
  }

  __device__ __forceinline__ void fetch(const RankBuffer& buffer, u32 feature,
                                        const Entry (&entries)[ITEMS]) const {
    buffer.feature() = feature;
    if (feature == RankBuffer::EMPTY) return;
    const Column column = batch.column(node, feature);
#pragma unroll
    for (u32 i = 0; i < ITEMS; ++i) {
      if (i < held) buffer.fetch(i, column.word(entries[i].row));
    }
  }

  // Padding poses as NaN. So does every item, if the buffer is empty.
  __device__ __forceinline__ Survey read(const RankBuffer& buffer, u32& feature, Column& column,
                                         u32 (&ranks)[ITEMS]) {
    const bool active = buffer.feature() != RankBuffer::EMPTY;
    feature = active ? buffer.feature() : 0, column = batch.column(node, feature);
    const u32 count = active ? held : 0;
#pragma unroll
    for (u32 i = 0; i < ITEMS; ++i) ranks[i] = buffer.word(i);
    // The same either way, but this takes half the instructions.
    if (column.stride % 4 == 0) {
#pragma unroll
      for (u32 i = 0; i < ITEMS; ++i) ranks[i] = column.rank_in(ranks[i], 0);
    } else {
#pragma unroll
      for (u32 i = 0; i < ITEMS; ++i) ranks[i] = column.rank_in(ranks[i], row_ends >> 2 * i);
    }
#pragma unroll
    for (u32 i = 0; i < ITEMS; ++i) ranks[i] = i < count ? ranks[i] : column.missing;
    const Survey survey = Survey::of(team, column, ranks, count);
    if (active && !survey.varies()) best.constants |= Open::feature_bit(feature);
    return survey;
  }

  // Of each MAX_RANK_BUFFERS lanes, one gets each buffer's bound with its number in the lowest
  // bits. The others get 0, as does that of a feature with no cut.
  __device__ __forceinline__ u32 screen(void* rank_buffers, u32 filled) {
#pragma unroll
    for (u32 i = 0; i < ITEMS; ++i) staged.places[i] = place_of(i);
    const Screen<Team> screen(team, node, staged, Scale(batch, node, 0), held, room);
    u32 own = 0;
#pragma unroll 1
    for (u32 buffer = 0; buffer < filled; ++buffer) {
      u32 feature, ranks[ITEMS];
      Column column;
      const Survey survey = read(RankBuffer(rank_buffers, buffer), feature, column, ranks);
      if (!team.any_in_crew(survey.varies())) continue;
      const u32 bound = screen.bound(column, ranks, survey);
      if (survey.varies() && team.rank % MAX_RANK_BUFFERS == buffer) {
        own = (bound / MAX_RANK_BUFFERS + 1) * MAX_RANK_BUFFERS + buffer;
      }
    }
    return own;
  }

  // Improves `best` with the features in the buffers. With a screen, the most promising goes first.
  __device__ __forceinline__ void try_features(void* rank_buffers, u32 filled, bool has_others) {
    const bool screens = SCREENS && team.size >= SCREENING_LANES &&
                         team.size * min(batch.max_features, SCREENING_WORK) >= SCREENING_WORK &&
                         (filled > 1 || has_others);
    u32 waiting = 0;
    if constexpr (SCREENS) waiting = screens ? screen(rank_buffers, filled) : 0;
#pragma unroll 1
    for (u32 turn = 0; turn < filled; ++turn) {
      u32 buffer = turn;
      if (screens) {
        const u32 next = WarpTeam(MAX_RANK_BUFFERS).greatest(waiting);
        if (!team.any_in_crew(next > known)) return;
        buffer = next % MAX_RANK_BUFFERS, waiting = waiting == next ? 0 : waiting;
      }
      try_feature(RankBuffer(rank_buffers, buffer));
      if (screens) {
        const u64 reached = u64(team.greatest(upper_half(best.score))) << 32;
        known = __float_as_uint(Rough(node).score(__longlong_as_double(i64(reached))));
      }
    }
  }

  // The best cut that any of the team has found.
  __device__ __forceinline__ Cut winner() const {
    if (!SORTS) return best;
#if WHOLE_BLOCK
    // Mostly one stands out by half its score. All threads know the same constants.
    __shared__ Cut alone;
    const bool leads = upper_half(best.score) == team.greatest(upper_half(best.score));
    if (__syncthreads_count(leads) == 1) {
      if (leads) alone = best;
      team.sync();
      return alone;
    }
#endif
    return team.reduce(best, Better());
  }

  __device__ __forceinline__ void try_feature(const RankBuffer& buffer) {
    u32 feature, ranks[ITEMS];
    Column column;
    const Survey survey = read(buffer, feature, column, ranks);
    if (!team.any_in_crew(survey.varies())) return;
    Pass pass(column, Key{node.key}, feature, false, survey.low(), survey.high());
    pass.rule.narrow(team, team.size * ITEMS);
    if constexpr (SORTS) {
      sort_and_sweep(buffer, pass, survey, ranks);
    } else {
      u32 lefts = 0;
#pragma unroll
      for (u32 i = 0; i < ITEMS; ++i) {
        staged.places[i] = place_of(i);
        lefts |= u32((i < held) & pass.rule.goes_left(ranks[i])) << i;
      }
      try_cut(team, batch, node, pass, staged, lefts, best);
    }
  }

  __device__ __forceinline__ void sort_and_sweep(const RankBuffer& buffer, Pass& pass,
                                                 const Survey& survey, const u32 (&ranks)[ITEMS]) {
    const bool varies = survey.varies();
    Item items[ITEMS];
#pragma unroll
    for (u32 i = 0; i < ITEMS; ++i) {
      const Item key = varies && i < held ? pass.key(ranks[i]) : ~0u;
      items[i] = key << PLACE_BITS | place_of(i);
    }
#if WHOLE_BLOCK
    const Extremes range = RANDOM ? Extremes{0, 1} : Extremes{survey.low(), survey.high()};
    bucket_sort<PLACE_BITS>(team, items, node.rows, range, (Item*)room);
#else
    team_sort(team, items, (Item*)room);
#endif

    // Missing values sort last. If there are any, they move to the front for a second sweep.
    const u32 first = team.rank * ITEMS;
#pragma unroll 1
    while (true) {
      u32 keys[ITEMS + 1];
#pragma unroll
      for (u32 i = 0; i < ITEMS; ++i) {
        keys[i] = u32(items[i] >> PLACE_BITS);
        staged.places[i] = u32(items[i]) % (1 << PLACE_BITS);
      }
      keys[ITEMS] = team.from_next(keys[0]);
      sweep(team, batch, node, pass, staged, first, keys, nullptr, nullptr, room, best);

      const bool again = varies && survey.has_missing();
      if (RANDOM || pass.missing_left || !team.any_in_crew(again)) return;
      pass.missing_left = true;
      u32 missing = 0;
#pragma unroll
      for (u32 i = 0; i < ITEMS; ++i) {
        missing += keys[i] == pass.rule.column.missing;
        items[i] = Item(pass.key(keys[i])) << PLACE_BITS | staged.places[i];
      }
      missing = team.reduce(missing, Plus());
      buffer.rotate(team, items, node.rows, again ? missing : 0);
    }
  }
};

// Moves the rows while their ranks are most likely still in one of the `filled` rank buffers. That
// does no harm if the cut turns out not to be worth making.
template <class Team>
__device__ __forceinline__ void move_rows_by(const Team& team, const Batch& batch, const Open& node,
                                             Cut& cut, void* rank_buffers, u32 filled) {
  Rule rule = rule_of(batch, node, cut);
  rule.narrow(team, team.size * ITEMS);
  const Slots slots{team.rank, team.size, cut.exists() ? node.rows : 0};
  Entry entries[ITEMS];
  slots.read(batch.entries + node.start, entries);
  u32 buffer = 0, ranks[ITEMS];
  while (buffer < filled && RankBuffer(rank_buffers, buffer).feature() != cut.feature) ++buffer;
  if (buffer < filled) {
#pragma unroll
    for (u32 i = 0; i < ITEMS; ++i) ranks[i] = RankBuffer(rank_buffers, buffer).word(i);
  } else {
#pragma unroll
    for (u32 i = 0; i < ITEMS; ++i) ranks[i] = __ldg(rule.column.word(entries[i].row));
  }
#pragma unroll
  for (u32 i = 0; i < ITEMS; ++i) {
    ranks[i] = slots(i) ? rule.column.rank_in(ranks[i], entries[i].row) : 0;
  }
  const auto claim = [&](Sides all) {
    cut.lefts = u16(all.lefts);
    return Sides{};
  };
  cut.saw_missing = team.any(place_entries(team, batch, node, rule, slots, entries, ranks, claim));
}

// Every feature that parts two rows has the same score, so only the one that wins ties needs a
// search. Leaves that draw in the range, if there is one.
__device__ __forceinline__ void pick_for_pair(const Batch& batch, const Open& node, u32& first,
                                              u32& end) {
  const Draws draws(Key{node.key}, batch.features, batch.max_features);
  const u32 a = batch.entries[node.start].row, b = batch.entries[node.start + 1].row;
  u64 least = ~0ull;
  u32 picked = end;
  for (u32 draw = first; draw < end; ++draw) {
    const u32 feature = draws.feature(draw);
    const u64 priority = Key{node.key}.priority(feature);
    if (priority > least || node.is_constant(feature)) continue;
    const Column column = batch.column(node, feature);
    if (column.rank(a) != column.rank(b)) least = priority, picked = draw;
  }
  first = picked, end = min(end, picked + 1);
}

template <class Team>
__device__ __forceinline__ Cut search_node(const Team& team, const ChipArgs& args, const Open& node,
                                           u32 part, u32 parts) {
  const Batch& batch = args.batch;
  const u32 places = ITEMS * blockDim.x;
  const u32 share = WHOLE_BLOCK ? 0 : threadIdx.x / 32 * 32 * ITEMS;
  Weight* const weights = (Weight*)(shared_bytes + places * TARGET_BYTES);
  void* const rank_buffers = shared_bytes + places * SEARCH_BYTES;
  Search<Team> search{
      team, batch, node, {batch, (Target*)shared_bytes + share, weights + share}, weights + places};

  const u32 each = (node.end_draw - node.first_draw) / parts;
  const u32 longer_parts = node.end_draw - node.first_draw - each * parts;
  u32 draw = node.first_draw + part * each + min(part, longer_parts);
  u32 end = node.rows ? draw + each + (part < longer_parts) : 0;
  if (!WHOLE_BLOCK && !MONOTONIC && node.rows == 2) pick_for_pair(batch, node, draw, end);
  u32 filled = 0;
  for (bool is_staged = false; team.any_in_crew(draw < end); is_staged = true) {
    // Made anew for each round, which leaves their registers to the sort.
    const Draws draws(Key{node.key}, batch.features, batch.max_features);
    Entry entries[ITEMS];
    Slots{team.rank, team.size, node.rows}.read(batch.entries + node.start, entries);
    filled = 0;
#pragma unroll 1
    for (; filled < args.rank_buffers; ++filled, ++draw) {
      u32 feature = 0;
      while (draw < end && node.is_constant(feature = draws.feature(draw))) ++draw;
      if (!team.any_in_crew(draw < end)) break;
      search.fetch(RankBuffer(rank_buffers, filled), draw < end ? feature : RankBuffer::EMPTY,
                   entries);
    }
    if (!is_staged) search.stage(entries);
    RankBuffer::wait();
    search.try_features(rank_buffers, filled, is_staged);
  }
  Cut best = search.winner();
  if (parts == 1) move_rows_by(team, batch, node, best, rank_buffers, filled);
  return best;
}

}  // namespace

#if WHOLE_BLOCK
#define SEARCH __launch_bounds__(512) search_by_block
#else
#define SEARCH __launch_bounds__(128, 4) search_by_warp
#endif

extern "C" __global__ void SEARCH(const __grid_constant__ ChipArgs args) {
  const u32 size = args.size();
  const Group group = args.groups[size];
#if WHOLE_BLOCK
  const BlockTeam team;
#else
  const WarpTeam team(group.team_size);
#endif
  // Neighbouring teams share a node, so that they read the same rows at about the same time.
  const u32 task = args.team_number(group), index = task / group.parts;
  const Open node = args.node(size, index, index < group.nodes);
  const Cut best = search_node(team, args, node, task % group.parts, group.parts);
  if (node.rows && team.rank == 0) args.cuts[group.first_cut + task] = best;
}
