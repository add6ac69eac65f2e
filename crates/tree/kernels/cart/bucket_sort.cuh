// Sorts a block's keys in a few steps, where team_sort's network takes dozens.
//
// Keys go to buckets that divide their range evenly. Ranks are spread evenly, so few share a
// bucket, and a few merges between neighbouring threads finish the order.
#pragma once
#include "cart/cut.cuh"

// Says which bucket a key has. There are as many buckets as the block has items.
struct Buckets {
  static constexpr u32 POINT = 26;
  Extremes range;
  u32 count, last;
  // A line from keys to buckets, in fixed point.
  u32 slope, offset;
  // Whether no two different keys share one.
  bool exact;

  // Keys past `range` must all be equal. They and the least key get buckets of their own, for NaN
  // and zero are often common.
  __device__ Buckets(const BlockTeam& team, Extremes range)
      : range(range), count(team.size * ITEMS) {
    const u32 keys = range.high - range.low + 1;
    exact = keys < count;
    // Few keys each get several buckets, so that a warp's lanes seldom meet in one.
    const u32 copy_bits = exact ? min(5, bit_length(count - 1) - bit_length(keys)) : 0;
    const u32 copy = team.rank & ((1 << copy_bits) - 1);
    last = count - 1 - copy;
    slope = exact ? 1u << (POINT + copy_bits) : u32(float(count - 3) / float(keys) * (1 << POINT));
    offset = exact ? copy << POINT : (1 << POINT) - 1;
  }

  __device__ u32 of(u32 key) const {
    const u32 bucket = u32((u64(key - range.low) * slope + offset) >> POINT);
    return key > range.high ? last : bucket;
  }

  __device__ bool may_mix(u32 bucket) const { return bucket != 0 && bucket != count - 1; }
};

// The items in some buckets, and in the fullest that may mix keys.
struct Load {
  u32 items, fullest;

  __device__ Load operator+(Load other) const {
    return {items + other.items, max(fullest, other.fullest)};
  }
};

template <class T>
struct __align__(16) Share {
  T at[ITEMS];
};

// Each odd thread and the next keep the lesser and the greater half of their sorted items.
template <class Item>
__device__ __forceinline__ void trade_between_pairs(const BlockTeam& team, Item (&items)[ITEMS],
                                                    Item* room) {
  team.sync();
#pragma unroll
  for (u32 i = 0; i < ITEMS; ++i) room[i * team.size + team.rank] = items[i];
  team.sync();
  const bool earlier = team.rank % 2;
  const u32 partner = earlier ? team.rank + 1 : team.rank - 1;
  if (partner >= team.size) return;
#pragma unroll
  for (u32 i = 0; i < ITEMS; ++i) {
    const Item other = room[(ITEMS - 1 - i) * team.size + partner];
    items[i] = earlier ? min(items[i], other) : max(items[i], other);
  }
}

// As team_sort, by the bits from KEY_SHIFT up. Item i of a thread is number i * size + rank, and
// those from `count` on are padding. The block must meet before `room` is used again.
template <u32 KEY_SHIFT, class Item>
__device__ __forceinline__ void bucket_sort(const BlockTeam& team, Item (&items)[ITEMS], u32 count,
                                            Extremes range, Item* room) {
  // About what the network costs.
  constexpr u32 MOST_MERGES = 12;
  const Buckets buckets(team, range);
  const auto number = [&](u32 i) { return i * team.size + team.rank; };
  u32* const tallies = (u32*)room;
  Share<u32>& own = ((Share<u32>*)room)[team.rank];
  own = {};
  team.sync();

  u32 homes[ITEMS], places[ITEMS];
#pragma unroll
  for (u32 i = 0; i < ITEMS; ++i) {
    // Padding adds nothing, which costs less than a branch.
    const u32 bucket = buckets.of(u32(items[i] >> KEY_SHIFT));
    homes[i] = number(i) < count ? bucket : number(i);
    places[i] = atomicAdd(tallies + homes[i], u32(number(i) < count));
  }
  team.sync();

  Share<u32> starts = own;
  Load mine{};
#pragma unroll
  for (u32 i = 0; i < ITEMS; ++i) {
    const u32 tally = starts.at[i];
    starts.at[i] = mine.items;
    mine = mine + Load{tally, buckets.may_mix(team.rank * ITEMS + i) ? tally : 0};
  }
  const Scanned<Load> scanned = team.scan(mine, Plus(), Load{});
  // A bucket takes a merge for each thread that it reaches.
  const u32 merges = buckets.exact ? 0 : (scanned.total.fullest + 2 * ITEMS - 2) / ITEMS;
  if (merges > MOST_MERGES) return team_sort(team, items, room);
#pragma unroll
  for (u32 i = 0; i < ITEMS; ++i) starts.at[i] += scanned.before.items;
  own = starts;
  team.sync();

#pragma unroll
  for (u32 i = 0; i < ITEMS; ++i) places[i] += tallies[homes[i]];
  team.sync();
#pragma unroll
  for (u32 i = 0; i < ITEMS; ++i) room[number(i) < count ? places[i] : number(i)] = items[i];
  team.sync();
  const Share<Item> mostly_sorted = ((const Share<Item>*)room)[team.rank];
#pragma unroll
  for (u32 i = 0; i < ITEMS; ++i) items[i] = mostly_sorted.at[i];

  if (merges > 0) sort_in_thread(items);
#pragma unroll 1
  for (u32 merge = 0; merge < merges; ++merge) {
    if (merge % 2 == 0) trade<true>(team, items, 1, room);
    if (merge % 2 == 1) trade_between_pairs(team, items, room);
    merge_in_thread(items);
  }
}
