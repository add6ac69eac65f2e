// Searches nodes that fit on chip. Reads their entries and ranks, and writes a cut for each task.
//
// A team takes one node and some of its draws. It keeps the rows' weights and targets in shared
// memory; for each feature it gathers the ranks, sorts them in registers, and sweeps. The team is
// part of a warp, or with WHOLE_BLOCK the block.
#include "groups.cuh"
#include "sweep.cuh"

extern __shared__ __align__(16) unsigned char shared_bytes[];

// Both variants of this file may be linked into one module, so what differs is private to each.
namespace {

// A key, above the place in shared memory of its row. A warp counts places from the start of its
// own share, so its keys stay short for many more rows.
using Item = If<LONG_KEYS, u64, u32>;
constexpr u32 PLACE_BITS = WHOLE_BLOCK ? 12 : 8;
static_assert(32 * ITEMS <= 1 << PLACE_BITS, "a warp's places must fit");

__device__ __forceinline__ u32 place_of(u32 i) {
  return WHOLE_BLOCK ? i * blockDim.x + threadIdx.x : i * 32 + threadIdx.x % 32;
}

// Shared memory holds the rows' targets, their weights, and room for the sort and the tally.
constexpr u32 TARGET_BYTES = BINARY && !FRACTIONAL ? 0 : sizeof(Target);
constexpr u32 ROOM_BYTES = SEARCH_BYTES - TARGET_BYTES - sizeof(Weight);
static_assert(ROOM_BYTES >= WHOLE_BLOCK * sizeof(Item) &&
                  ROOM_BYTES >= (LABELS && !BINARY) * sizeof(Weight),
              "the host must allow for this");

// The thread's items, in sorted order.
struct StagedRows {
  const Batch& batch;
  Target* targets;
  Weight* weights;
  u32 count;
  u32 places[ITEMS];

  // Counts of a binary target keep their label in the lowest bit. With several outputs there is
  // room for the row's number only.
  __device__ void stage(u32 place, const Open& node, const Scale& scale, Entry entry) const {
    weights[place] = TARGET_BYTES ? batch.weight(node, entry) : entry.packed;
    if (TARGET_BYTES) targets[place] = MANY_OUTPUTS ? entry.row : scale.target(batch, entry);
  }

  __device__ bool has(u32 i) const { return i < count; }
  __device__ Weight weight(u32 i) const { return weights[places[i]] >> !TARGET_BYTES; }

  __device__ Target target(u32 i, const Scale& scale) const {
    if (!TARGET_BYTES) return weights[places[i]] & 1;
    const Target staged = targets[places[i]];
    return MANY_OUTPUTS ? scale.target(batch, Entry{u32(staged), 0}) : staged;
  }
};

template <class Team>
__device__ __forceinline__ Cut search_node(const Team& team, const Batch& batch, const Open& node,
                                           u32 part, u32 parts) {
  const u32 places = ITEMS * blockDim.x;
  const u32 share = WHOLE_BLOCK ? 0 : threadIdx.x / 32 * 32 * ITEMS;
  Weight* const weights = (Weight*)(shared_bytes + places * TARGET_BYTES);
  StagedRows staged{batch, (Target*)shared_bytes + share, weights + share};
  void* const room = weights + places;

  // Before the sort, item i of a thread is entry i * size + rank.
  const auto holds = [&](u32 i) { return i * team.size + team.rank < node.rows; };
  const Scale scale(batch, node, 0);
  u32 rows[ITEMS];
#pragma unroll
  for (u32 i = 0; i < ITEMS; ++i) {
    if (!holds(i)) continue;
    const Entry entry = batch.entries[node.start + i * team.size + team.rank];
    rows[i] = entry.row;
    staged.stage(place_of(i), node, scale, entry);
  }
  team.sync();
  const u32 first_row = node.rows ? batch.entries[node.start].row : 0;
  const u32 first = team.rank * ITEMS;

  const Draws draws(Key{node.key}, batch.features, batch.max_features);
  Cut best = Cut::none();
  u32 draw = node.first_draw + part, feature = 0;
  bool missing_left = false;
  while (true) {
    while (draw < node.end_draw && node.is_constant(feature = draws.feature(draw))) draw += parts;
    const bool active = draw < node.end_draw;
    if (!team.any_in_crew(active)) return team.reduce(best, Better());

    const Column column = batch.columns[feature];
    const u32 first_rank = active ? column.rank(first_row) : 0;
    u32 ranks[ITEMS];
    bool differs = false, is_missing = false;
    Extremes extremes = Extremes::none();
#pragma unroll
    for (u32 i = 0; i < ITEMS; ++i)
      ranks[i] = active && holds(i) ? column.rank(rows[i]) : first_rank;
#pragma unroll
    for (u32 i = 0; i < ITEMS; ++i) {
      differs |= ranks[i] != first_rank;
      is_missing |= ranks[i] == column.missing;
      extremes = extremes.with(ranks[i], column);
    }
    const bool varies = team.any(differs);
    if (active && !varies) best.constants |= Open::feature_bit(feature);

    if (team.any_in_crew(varies)) {
      if (RANDOM) extremes = team.reduce(extremes, Plus());
      const Pass pass(column, Key{node.key}, feature, missing_left, extremes.low, extremes.high);
      Item items[ITEMS];
#pragma unroll
      for (u32 i = 0; i < ITEMS; ++i) {
        const u32 place = place_of(i);
        items[i] = varies && holds(i) ? Item(pass.key(ranks[i])) << PLACE_BITS | place : ~Item(0);
      }
      team_sort(team, items, (Item*)room);

      u32 keys[ITEMS + 1];
#pragma unroll
      for (u32 i = 0; i < ITEMS; ++i) {
        keys[i] = u32(items[i] >> PLACE_BITS);
        staged.places[i] = u32(items[i]) % (1 << PLACE_BITS);
      }
      keys[ITEMS] = team.from_next(keys[0]);
      staged.count = varies && first < node.rows ? node.rows - first : 0;
      sweep(team, batch, node, pass, staged, first, keys, nullptr, nullptr, room, best);
    }

    // A feature with missing values is swept again, with those on the left.
    const bool again = !RANDOM && batch.any_missing && team.any(is_missing && varies);
    missing_left = again && !missing_left;
    if (active && !missing_left) draw += parts;
  }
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
  // Neighbouring teams take the same part, so that they tend to read the same column.
  const u32 task = args.team_number(group), index = task % group.nodes, part = task / group.nodes;
  const Open node = args.node(size, index, part < group.parts);
  const Cut best = search_node(team, args.batch, node, part, group.parts);
  if (node.rows && team.rank == 0) args.cuts[group.first_cut + index * group.parts + part] = best;
}
