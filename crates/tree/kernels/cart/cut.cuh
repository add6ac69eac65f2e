// A way to split a node, and how rows are ordered and sent by it.
#pragma once
#include "cart/batch.cuh"

// What a split's children take from its cut.
#if WEIGHED
// The left side's weight, and if TALLIED that of its second class.
using ForChildren = Side<u32>;
#else
// The middle between the two sides' values, under a monotonic constraint.
using ForChildren = double;
#endif

// The twin of `Cut` in src/train/cart/cpu/cut.rs. A drawn threshold lies between the ranks `low`
// and `high`.
struct __align__(16) Cut {
  double score;
  u64 priority;
  // Features that the search found not to vary.
  u64 constants;
  ForChildren for_children;
  u32 feature, low, high;
  bool missing_left;
  // What a search found, if it has also moved the rows.
  bool saw_missing;
  u16 lefts;

  static __device__ Cut none() { return {-infinity(), 0, 0, {}, 0, 0, 0, false}; }
  __device__ bool exists() const { return score > -infinity(); }

  __device__ bool beats(const Cut& other) const {
    if (score != other.score) return score > other.score;
    if (priority != other.priority) return priority < other.priority;
    return low != other.low ? low < other.low : missing_left < other.missing_left;
  }
};

static_assert(sizeof(Cut) == CUT_BYTES, "the host must allow for this");

struct Better {
  __device__ Cut operator()(const Cut& a, const Cut& b) const {
    Cut better = b.beats(a) ? b : a;
    better.constants = a.constants | b.constants;
    return better;
  }
};

// Says which side a row takes.
struct Rule {
  Column column;
  double threshold;
  // Ranks up to `low` go left, and those from `high` on go right.
  u32 low, high;
  bool missing_left;

  __device__ Rule(const Column& column, Key key, u32 feature, u32 low, u32 high, bool missing_left)
      : column(column),
        threshold(infinity()),
        low(low),
        high(high),
        missing_left(!RANDOM && missing_left) {
    if (RANDOM && low == high && low != column.missing) threshold = column.values[low];
    if (low >= high || high == column.missing) return;
    const double below = column.values[low], above = column.values[high];
    threshold = RANDOM ? key.random_cut(feature, below, above, this->missing_left)
                       : below / 2.0 + above / 2.0;
  }

  // Closes in on a drawn threshold, until few of so many rows must look up their values. Each lane
  // tries a round rank, whose value other nodes have probably brought into the cache.
  template <class Team>
  __device__ void narrow(const Team& team, u32 rows) {
    const WarpTeam lanes(min(team.size, 32u));
    for (; RANDOM && lanes.size > 1 && rows > ITEMS; rows /= lanes.size) {
      const u32 bits = max(0, bit_length(high - min(low, high)) + 1 - bit_length(lanes.size));
      const u32 first = (low >> bits) + 1, own = (first + lanes.rank) << bits;
      const u32 lefts = __popc(lanes.votes(own < high && column.values[own] <= threshold));
      if (lefts > 0) low = (first + lefts - 1) << bits;
      high = min(high, (first + lefts) << bits);
    }
  }

  __device__ bool goes_left(u32 rank) const {
    if (!RANDOM) return (rank <= low) | (missing_left & (rank == column.missing));
    const bool is_between = (low < rank) & (rank < high);
    const float value = is_between ? __ldg(column.values + rank) : 0.0f;
    return rank == column.missing ? missing_left : is_between ? value <= threshold : rank <= low;
  }
};

// One sweep over one feature. Rows are sorted by `key`, and cuts lie where the key changes.
struct Pass {
  u32 feature;
  bool missing_left;
  // Only for a drawn threshold: the least and greatest rank in the node, NaN apart.
  u32 low, high;
  Rule rule;

  __device__ Pass(const Column& column, Key key, u32 feature, bool missing_left, u32 low, u32 high)
      : feature(feature),
        missing_left(missing_left),
        low(low),
        high(high),
        rule(column, key, feature, RANDOM ? low : 0, RANDOM ? high : 0, false) {}

  __device__ u32 key(u32 rank) const {
    if (RANDOM) return !rule.goes_left(rank);
    return !missing_left ? rank : rank == rule.column.missing ? 0 : rank + 1;
  }

  // NaN alone on the left is the mirror of a cut that the other pass tries.
  __device__ bool cuts_between(u32 key, u32 next) const {
    return (key != next) & (key >= u32(missing_left));
  }

  __device__ Cut cut(Key node_key, double score, u32 key, u32 next, ForChildren handed) const {
    const u64 priority = node_key.priority(feature);
    if (RANDOM) return {score, priority, 0, handed, feature, low, high, false};
    return {score,       priority, 0, handed, feature, key - missing_left, next - missing_left,
            missing_left};
  }
};

// The least and the greatest rank seen, NaN apart.
struct Extremes {
  u32 low, high;

  static __device__ Extremes none() { return {~0u, 0}; }
  __device__ Extremes operator+(Extremes other) const {
    return {min(low, other.low), max(high, other.high)};
  }
  __device__ Extremes with(u32 rank, const Column& column) const {
    return rank == column.missing ? *this : *this + Extremes{rank, rank};
  }
};
