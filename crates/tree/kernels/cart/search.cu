// Searches nodes that fit on chip. Reads their entries and ranks, and writes a cut for each task;
// where a node has one task, also the next level's entries.
//
// A team takes one node and some of its draws. It keeps the rows' weights and targets in shared
// memory. It gathers the ranks of a few features at a time, and for each it sorts them and sweeps.
// The team is part of a warp, or with WHOLE_BLOCK the block.
#include "cart/bucket_sort.cuh"
#include "cart/groups.cuh"
#include "cart/partition.cuh"
#include "cart/rank_buffer.cuh"
#include "cart/slots.cuh"
#include "cart/staged.cuh"
#include "cart/sweep.cuh"

extern __shared__ __align__(16) unsigned char shared_bytes[];

namespace {

// What a team knows of its rows' ranks before it sorts them.
struct Survey {
  Extremes extremes;
  u32 missing_rows;

  __device__ Survey operator+(const Survey& other) const {
    return {extremes + other.extremes, missing_rows + other.missing_rows};
  }

  __device__ bool varies(u32 rows) const {
    return extremes.low < extremes.high || (missing_rows > 0 && missing_rows < rows);
  }
};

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

  // Improves `best` with the feature in the buffer.
  __device__ __forceinline__ void try_feature(const RankBuffer& buffer) {
    const bool active = buffer.feature() != RankBuffer::EMPTY;
    const u32 feature = active ? buffer.feature() : 0;
    const Column column = batch.column(node, feature);
    u32 ranks[ITEMS];
    // Padding poses as NaN, and is taken off the count.
    const u32 count = active ? held : 0;
    Survey survey{Extremes::none(), count - ITEMS};
#pragma unroll
    for (u32 i = 0; i < ITEMS; ++i) {
      const u32 rank = column.rank_in(buffer.word(i), row_ends >> 2 * i);
      ranks[i] = i < count ? rank : column.missing;
      const bool missing = ranks[i] == column.missing;
      survey = survey + Survey{{ranks[i], missing ? 0 : ranks[i]}, missing};
    }
    survey = team.reduce(survey, Plus());
    const bool varies = survey.varies(node.rows);
    if (active && !varies) best.constants |= Open::feature_bit(feature);
    if (!team.any_in_crew(varies)) return;

    Pass pass(column, Key{node.key}, feature, false, survey.extremes.low, survey.extremes.high);
    Item items[ITEMS];
#pragma unroll
    for (u32 i = 0; i < ITEMS; ++i) {
      const Item key = varies && i < held ? pass.key(ranks[i]) : ~0u;
      items[i] = key << PLACE_BITS | place_of(i);
    }
#if WHOLE_BLOCK
    const Extremes range = RANDOM ? Extremes{0, 1} : survey.extremes;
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

      const bool again = varies && survey.missing_rows > 0;
      if (RANDOM || pass.missing_left || !team.any_in_crew(again)) return;
      pass.missing_left = true;
#pragma unroll
      for (u32 i = 0; i < ITEMS; ++i) {
        items[i] = Item(pass.key(keys[i])) << PLACE_BITS | staged.places[i];
      }
      buffer.rotate(team, items, node.rows, survey.missing_rows);
    }
  }
};

// Moves the rows while their ranks are most likely still in one of the `filled` rank buffers. That
// does no harm if the cut turns out not to be worth making.
template <class Team>
__device__ __forceinline__ void move_rows_by(const Team& team, const Batch& batch, const Open& node,
                                             Cut& cut, void* rank_buffers, u32 filled) {
  const Rule rule = rule_of(batch, node, cut);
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
  const u32 end = node.rows ? draw + each + (part < longer_parts) : 0;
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
#pragma unroll 1
    for (u32 buffer = 0; buffer < filled; ++buffer)
      search.try_feature(RankBuffer(rank_buffers, buffer));
  }
  Cut best = team.reduce(search.best, Better());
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
