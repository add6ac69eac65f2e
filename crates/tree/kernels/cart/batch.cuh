// What every kernel knows about the trees that are growing, and about the level that they are at.
#pragma once
#include "common/column.cuh"
#include "common/entry.cuh"
#include "common/node.cuh"
#include "common/random.cuh"
#include "team_sort.cuh"
#include "cart/variant.cuh"
// The host defines these two as the criterion's file and its name.
#include CRITERION_FILE
using Criterion = CRITERION;

// Open nodes wait in a queue for their size. Size s holds up to 2 << s rows, and is searched on
// chip; LARGE holds the rest.
constexpr u32 LARGE = 12, SIZES = 13;

// A node that may still be split. It has at least two rows, so half its start is a number that no
// other open node has, and that is where it is kept.
struct __align__(16) Open {
  u64 key;
  // In fixed point.
  u64 weight;
  // A bit for each of the first 64 features that is known not to vary.
  u64 constants;
  double weight_factor;
  u32 start, rows, tree;
  // Its place among its tree's nodes.
  u32 place;
  // Draws before the first are constant; those from the end on are not needed.
  u32 first_draw, end_draw;
  union {
    // The exponent above the range of the widest output.
    i32 widest;
    // If TALLIED, the weight of the second class.
    u32 positives;
  };
  // That of its parent's split: see leaf_limit.cuh.
  u32 grade;

  __device__ bool is_constant(u32 feature) const { return constants & feature_bit(feature); }
  static __device__ u64 feature_bit(u32 feature) { return feature < 64 ? 1ull << feature : 0; }
};

// Where one output's targets lie in a node.
struct __align__(16) Range {
  double origin;
  i32 exponent;
};

// What a node's constrained children may predict.
struct __align__(16) Bounds {
  double low, high;
};

static_assert(sizeof(Open) == OPEN_BYTES, "the host must allow for this");
static_assert(sizeof(Range) == RANGE_BYTES && sizeof(Bounds) == RANGE_BYTES, "and for these");

struct Batch {
  const Column* columns;
  const u32* labels;
  const double* values;
  // The first channel of each output's classes, and then the number of channels.
  const u32* first_channels;
  const double* fractions;
  u64 fractions_stride;
  const i8* monotonic;
  const double* x_log2_x;
  // For each feature, its number among the categorical ones, or NUMERIC.
  const u32* categorical;
  // For each tree, categorical feature and row: the rank that order.cu gave it in its node.
  u32* node_ranks;

  TreeState* trees;
  u32* node_counts;
  Node* nodes;
  // Both are null unless the host is to choose `most_splits` of the splits.
  double* gains;
  u32* grade_counts;
  Open* open;
  Range* ranges;
  Bounds* bounds;

  // This level's entries and its children's, and the one of the two where pending leaves' stay.
  Entry* entries;
  Entry* next_entries;
  Entry* leaf_entries;
  const u32* queues;
  u32* next_queues;
  u32* next_counts;
  u32 queue_starts[SIZES];

  u32 features, outputs, max_features, min_varying, min_split_rows, min_leaf_rows;
  u32 largest_size_on_chip, writes_pure_leaves, children_are_leaves;
  u32 rows, categorical_features, most_splits;

  static constexpr u32 NUMERIC = ~0u;

  // The ranks by which a node is searched and split.
  __device__ Column column(const Open& node, u32 feature) const {
    Column own = columns[feature];
    if (SUBSETS && categorical[feature] != NUMERIC) {
      const u64 number = u64(node.tree) * categorical_features + categorical[feature];
      own.ranks = (u8*)(node_ranks + number * rows), own.stride = 4, own.shift = 2;
    }
    return own;
  }

  __device__ Open large_node(u32 index) const { return open[queues[queue_starts[LARGE] + index]]; }

  __device__ u32 output_count() const { return MANY_OUTPUTS ? outputs : 1; }

  __device__ Range& range(const Open& node, u32 output) const {
    return ranges[u64(node.start / 2) * output_count() + output];
  }

  __device__ double fraction(const Open& node, Entry entry) const {
    return fractions[node.tree * fractions_stride + entry.row];
  }

  __device__ Weight weight(const Open& node, Entry entry) const {
    if (!FRACTIONAL) return entry.count();
    return Weight(to_positive_fixed(fraction(node, entry), node.weight_factor));
  }

  __device__ u32 label(Entry entry, u32 output) const {
    return BINARY ? entry.binary_label() : labels[u64(entry.row) * output_count() + output];
  }

  __device__ double value(Entry entry, u32 output) const {
    return values[u64(entry.row) * output_count() + output] + 0.0;
  }

  __device__ Measure measure(const Open& node) const {
    const double unit = LABELS ? 1.0 : power2(node.widest - target_bits(node.weight, FRACTIONAL));
    const bool has_base = Criterion::KEEPS_POSITIVE && !MANY_OUTPUTS && node.rows > 0;
    return {Weight(node.weight),
            FRACTIONAL ? node.weight_factor : 1.0,
            unit,
            power2(56 - bit_length(node.weight)),
            x_log2_x,
            has_base ? range(node, 0).origin / unit : 0.0};
  }
};

// How one output's targets become whole numbers in one node.
struct Scale {
  double origin = 0.0, factor = 1.0, share = 1.0;
  u32 output;

  __device__ Scale(const Batch& batch, const Open& node, u32 output) : output(output) {
    if (LABELS || node.rows == 0) return;
    const Range range = batch.range(node, output);
    const i32 bits = target_bits(node.weight, FRACTIONAL);
    origin = range.origin;
    factor = power2(bits - range.exponent);
    if (MANY_OUTPUTS) share = power2(bits - node.widest) / factor;
  }

  __device__ Target target(const Batch& batch, Entry entry) const {
    if (LABELS) return batch.label(entry, output);
    const double y = batch.value(entry, output);
    return Target(Criterion::KEEPS_POSITIVE ? to_positive_fixed(y - origin, factor)
                                            : to_fixed((y - origin) * factor));
  }
};
