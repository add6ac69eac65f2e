// Orders the categories of each open node, before the level is searched: the twin of
// src/train/cart/cpu/order.rs, which explains the order.
//
// Reads the level's entries and their ranks. Writes the rows' `node_ranks` in each categorical
// feature that their node draws. A warp or a block takes a node, and its features one by one.
#include "cart/batch.cuh"

namespace {

constexpr u32 ROUNDS = 2, CLASS_BITS = 20;
constexpr u64 OUTPUT = 0, EACH = 1;
constexpr bool BY_CLASSES = LABELS && !BINARY && !RANDOM;

}  // namespace

// The rows of one category, or of one class.
struct __align__(16) RowGroup {
  static constexpr u32 EMPTY = ~0u;
  u128 sum;
  // The weight while rows are added. Then what it is ordered by, such as the bits of its mean.
  u64 key;
  u32 id, rank;
};

static_assert(sizeof(RowGroup) == ROW_GROUP_BYTES, "the host must allow for this");

struct OrderArgs {
  Batch batch;
  // A node has two groups of each kind for each of its slots, and one place in the order.
  RowGroup* categories;
  RowGroup* classes;
  u32* order;
  // The nodes of each size that this launch takes.
  u32 counts[SIZES];
};

namespace {

// A hash table of groups. Where there is room for every id, an id is its own place.
struct Groups {
  RowGroup* groups;
  u32 ids, capacity;

  __device__ Groups(RowGroup* all, const Open& node, u32 ids)
      : groups(all + 2 * u64(node.start)), ids(ids), capacity(min(ids, 2 * node.rows)) {}

  // Makes the group if there is none yet.
  __device__ RowGroup& operator[](u32 id) const {
    u32 at = capacity == ids ? id : u32(u64(id * 0x9e3779b1u) * capacity >> 32);
    for (;; at = at + 1 == capacity ? 0 : at + 1) {
      u32 found = groups[at].id;
      if (found == RowGroup::EMPTY) found = atomicCAS(&groups[at].id, RowGroup::EMPTY, id);
      if (found == id || found == RowGroup::EMPTY) return groups[at];
    }
  }

  // Adds up the rows' `value_of` by their `id_of`, and returns the sum over all groups.
  template <class Team, class Id, class Value>
  __device__ u128 add_up(const Team& team, const Batch& batch, const Open& node, Id id_of,
                         Value value_of) const {
    team.sync();
    for (u32 at = team.rank; at < capacity; at += team.size) groups[at] = {{}, 0, RowGroup::EMPTY};
    team.sync();
    u128 total{};
    for (u32 at = team.rank; at < node.rows; at += team.size) {
      const Entry entry = batch.entries[node.start + at];
      RowGroup& group = (*this)[id_of(entry)];
      if (RANDOM) continue;
      const u64 weight = batch.weight(node, entry);
      const u128 term = product<u128>(weight, value_of(entry));
      total = total + term;
      atomicAdd(&group.key, weight);
      const bool carries = term.low && atomicAdd(&group.sum.low, term.low) + term.low < term.low;
      if (term.high + carries) atomicAdd(&group.sum.high, term.high + carries);
    }
    team.sync();
    for (u32 at = team.rank; at < capacity; at += team.size) {
      RowGroup& group = groups[at];
      if (group.key) group.key = u64(__double_as_longlong(real(group.sum) / real(group.key)));
    }
    team.sync();
    return BY_CLASSES ? team.reduce(total, Plus()) : total;
  }
};

// The first output that varies in the node, counting round from a random one.
template <class Team>
__device__ u32 draw_output(const Team& team, const Batch& batch, const Open& node, Key key) {
  if (!MANY_OUTPUTS || RANDOM) return 0;
  const Entry* entries = batch.entries + node.start;
  const u32 first = u32(key.below(OUTPUT, batch.outputs));
  for (u32 step = 0; step < batch.outputs; ++step) {
    const Scale scale(batch, node, u32((u64(first) + step) % batch.outputs));
    bool differs = false;
    for (u32 at = team.rank; at < node.rows; at += team.size) {
      differs |= scale.target(batch, entries[at]) != scale.target(batch, entries[0]);
    }
    if (team.any(differs)) return scale.output;
  }
  return first;
}

// A bitonic sort of places among `groups`. Each step compares upwards, so `count` may be any
// number.
template <class Team>
__device__ void sort_groups(const Team& team, const RowGroup* groups, u32* order, u32 count) {
  for (u32 run = 2; run / 2 < count; run *= 2) {
    for (u32 step = run / 2; step > 0; step /= 2) {
      team.sync();
      for (u32 at = team.rank; at < count; at += team.size) {
        const u32 other = at ^ (step == run / 2 ? run - 1 : step);
        if (other < at || other >= count) continue;
        const u32 first = order[at], second = order[other];
        const RowGroup &a = groups[first], &b = groups[second];
        if (a.key != b.key ? a.key > b.key : a.id > b.id) order[at] = second, order[other] = first;
      }
    }
  }
  team.sync();
}

template <class Team>
__device__ void order_feature(const Team& team, const OrderArgs& args, const Open& node,
                              u32 feature) {
  const Batch& batch = args.batch;
  const Column column = batch.columns[feature];
  const Key key = Key{node.key}.categories(feature);
  const Scale scale(batch, node, draw_output(team, batch, node, key));
  const Groups categories(args.categories, node, column.top_rank() + 1);
  const auto category = [&](Entry entry) { return column.rank(entry.row); };
  u128 sum = categories.add_up(team, batch, node, category, [&](Entry entry) -> u64 {
    const u64 y = scale.target(batch, entry);
    return BY_CLASSES ? key.at(EACH + y) >> (64 - CLASS_BITS) : y;
  });
  for (u32 round = 0; BY_CLASSES && round < ROUNDS; ++round) {
    const u32* first = batch.first_channels + scale.output;
    const Groups classes(args.classes, node, first[1] - first[0]);
    const auto label = [&](Entry entry) { return batch.label(entry, scale.output); };
    const u64 middle = u64(__double_as_longlong(real(sum) / real(node.weight)));
    classes.add_up(team, batch, node, label, [&](Entry entry) {
      return u64(categories[category(entry)].key > middle) << CLASS_BITS;
    });
    sum = categories.add_up(team, batch, node, category, [&](Entry entry) {
      return u64(__longlong_as_double(i64(classes[label(entry)].key)));
    });
  }

  u32* const order = args.order + node.start;
  u32 count = 0;
  for (u32 from = 0; from < categories.capacity; from += team.size) {
    const u32 at = from + team.rank;
    const u32 id = at < categories.capacity ? categories.groups[at].id : RowGroup::EMPTY;
    const bool is_category = id < column.missing;
    const Scanned<u32> scanned = team.scan(u32(is_category), Plus(), 0u);
    if (is_category) order[count + scanned.before] = at;
    if (is_category && RANDOM) {
      categories.groups[at].key = key.at(EACH + __float_as_uint(column.values[id]));
    }
    count += scanned.total;
  }
  sort_groups(team, categories.groups, order, count);
  for (u32 place = team.rank; place < count; place += team.size) {
    RowGroup& group = categories.groups[order[place]];
    group.rank = RANDOM ? place > 0 && (group.key >> 63 || place + 1 == count) : place;
  }
  team.sync();
  const Column ordered = batch.column(node, feature);
  for (u32 at = team.rank; at < node.rows; at += team.size) {
    const u32 row = batch.entries[node.start + at].row, rank = column.rank(row);
    ordered.set_rank(row, rank == column.missing ? rank : categories[rank].rank);
  }
}

template <class Team>
__device__ void order_node(const Team& team, const OrderArgs& args, u32 index) {
  const Batch& batch = args.batch;
  u32 size = 0;
  for (; size < SIZES && index >= args.counts[size]; ++size) index -= args.counts[size];
  if (size == SIZES) return;
  const Open node = batch.open[batch.queues[batch.queue_starts[size] + index]];
  const Draws draws(Key{node.key}, batch.features, batch.max_features);
  for (u32 draw = node.first_draw; draw < node.end_draw; ++draw) {
    const u32 feature = draws.feature(draw);
    if (batch.categorical[feature] == Batch::NUMERIC || node.is_constant(feature)) continue;
    order_feature(team, args, node, feature);
  }
}

}  // namespace

extern "C" __global__ void __launch_bounds__(128)
    order_by_warp(const __grid_constant__ OrderArgs args) {
  order_node(WarpTeam(32), args, blockIdx.x * (blockDim.x / 32) + threadIdx.x / 32);
}

extern "C" __global__ void __launch_bounds__(512)
    order_by_block(const __grid_constant__ OrderArgs args) {
  order_node(BlockTeam(), args, blockIdx.x);
}
