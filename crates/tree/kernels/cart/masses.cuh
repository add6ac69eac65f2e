// Bounds the best score among a feature's cuts from a few bins of its ranks, in float32.
//
// The cuts inside a bin can do no better than if all its rows above the mean came first, or all
// those below it. screen.cuh counts the bins of a node on chip, and large/screen.cu those of
// others.
#pragma once
#include "cart/rough.cuh"

// Which bin a rank has. Bins are in the order of their ranks, and NaN has the last to itself.
struct RankBins {
  // Within this much of either end of 2^31, bins are eight times as narrow. One odd row at an end
  // often makes the best cut.
  static constexpr i32 END = 1 << 24, MIDDLE_START = END - END / 8;
  static constexpr i32 WHOLE = 2 * MIDDLE_START + (1 << 28);
  u32 low, count, copy_bits, stretch, slope;
  // Whether each has one rank. Otherwise only the first is sure to.
  bool exact;

  // The ranks lie from `low` to `high`, and the last of the bins is kept if `has_missing`.
  __device__ RankBins(u32 low, u32 high, bool has_missing, u32 bins)
      : low(low), count(bins - has_missing) {
    const u32 range = high - low;
    exact = range < count;
    // Few ranks each get several bins, so that a warp's lanes seldom meet in one.
    copy_bits = min(5, max(0, bit_length(count) - 1 - bit_length(range)));
    stretch = max(1u, u32(__fdividef(0.9999f * (1u << 31), float(max(range, 1u)))));
    slope = u32(float(count - 1) * (0.9999f * (1ull << 32) / WHOLE));
  }

  __device__ u32 of_exact(u32 rank) const {
    return (rank - low) << copy_bits | (threadIdx.x & ((1 << copy_bits) - 1));
  }

  __device__ u32 of_mixed(u32 rank) const {
    const i32 place = i32((rank - low) * stretch);
    const i32 bent =
        max(min(place, (place >> 3) + MIDDLE_START), i32(u32(place) + (1u << 31) + WHOLE));
    return __umulhi(u32(bent), slope) + (rank != low);
  }

  __device__ bool has_one_rank(u32 bin) const { return exact || bin == 0 || bin >= count; }
  __device__ bool ends_a_rank(u32 bin) const {
    return !exact || (~bin & ((1 << copy_bits) - 1)) == 0;
  }
};

// Some rows. Each counts as a part of its weight at the node's least or greatest target, and the
// rest at the mean, so that it keeps its deviation. Those parts are its mass.
struct Masses {
  static constexpr u32 WORDS = BINARY ? 2 : 3;
  u32 below, above;
#if BINARY
  __device__ u32 weight() const { return below + above; }
  __device__ Masses operator+(Masses other) const {
    return {below + other.below, above + other.above};
  }
  __device__ Masses operator-(Masses other) const {
    return {below - other.below, above - other.above};
  }
#else
  u32 whole;

  __device__ u32 weight() const { return whole; }
  __device__ Masses operator+(Masses other) const {
    return {below + other.below, above + other.above, whole + other.whole};
  }
  __device__ Masses operator-(Masses other) const {
    return {below - other.below, above - other.above, whole - other.whole};
  }
#endif

  // Only the mass above the mean, or only that below.
  __device__ Masses part(bool is_above) const {
    Masses own{is_above ? 0 : below, is_above ? above : 0};
#if !BINARY
    own.whole = own.below + own.above;
#endif
    return own;
  }

  // Where many are kept, one's words lie `stride` apart.
  static __device__ Masses read(const u32* first, u32 stride) {
    u32 words[WORDS];
    for (u32 word = 0; word < WORDS; ++word) words[word] = first[word * stride];
    Masses masses;
    memcpy(&masses, words, sizeof(Masses));
    return masses;
  }

  __device__ void write(u32* first, u32 stride) const {
    u32 words[WORDS];
    memcpy(words, this, sizeof(Masses));
    for (u32 word = 0; word < WORDS; ++word) first[word * stride] = words[word];
  }

  // `side` is `stride` for a row above the mean, and else 0.
  static __device__ void add_row(u32* first, u32 stride, u32 side, u32 mass, u32 weight) {
    atomicAdd(first + side, mass);
    if (!BINARY) atomicAdd(first + 2 * stride, weight);
  }
};

// The least and greatest of some rows' rough weights, and their greatest target, for `greatest`.
struct Reach {
  u32 inverted_lightest = 0, heaviest = 0, top = 0;

  __device__ void add(u32 weight, float target) {
    inverted_lightest = max(inverted_lightest, ~weight), heaviest = max(heaviest, weight);
    top = max(top, __float_as_uint(target));
  }
};

// Where a node's rough targets lie, which turns rows into masses and masses into scores.
//
// A cut's *fall* is the sum over its two sides of deviation^2 / weight. Its root is a norm of the
// rows' deviations, so rounding moves it by at most that norm of their errors.
struct Balance {
  float mean, whole;
  // How far the mean is from the least target and from the greatest.
  float down, up;
  // The most that the root of a fall is off, and that rounding takes from a side's weight.
  float slack, lost_weight;

  Balance() = default;

  // `sum` is that of each row's `share`.
  __device__ Balance(const Open& node, u32 sum, Reach reach) {
    const Rough rough(node);
    whole = float(rough.weight(Weight(node.weight)) | 1), mean = __fdividef(float(sum), whole);
    down = fmaxf(mean, 1e-7f);
    up = fmaxf((BINARY ? 1.0f : __uint_as_float(reach.top)) - mean, 1e-7f);
    // A row's share and its mass are each off by up to a half. A fractional weight is off by up to
    // one, which counts in the mean and the mass, and may leave nothing.
    constexpr float ROUNDING = FRACTIONAL ? 5.0f : BINARY ? 0.0f : 1.0f;
    const u32 lightest = FRACTIONAL ? max(~reach.inverted_lightest, 1u) : rough.weight(1);
    slack = Rough::ERROR * rsqrtf(whole) +
            ROUNDING * rsqrtf(__fdividef(float(lightest), float(node.rows)));
    lost_weight = FRACTIONAL ? float(node.rows) : 0.0f;
  }

  static __device__ u32 share(u32 weight, float target) {
    return BINARY ? (target > 0.0f ? weight : 0) : u32(fmaf(float(weight), target, 0.5f));
  }

  __device__ bool is_above(float target) const { return target > (BINARY ? 0.0f : mean); }

  __device__ u32 mass(u32 weight, float target) const {
    if (BINARY) return weight;
    const float part = __fdividef(fabsf(target - mean), is_above(target) ? up : down);
    return min(weight, share(weight, part));
  }

  // The most that a cut inside a bin or at its end can fall. A fall is convex, so it is greatest
  // where one side has all of the bin's mass above the mean, and the other all of that below.
  __device__ float most_fall(Masses before, Masses bin, Masses after, bool has_one_rank) const {
    const float at_end = fall(before + bin, after, 0.0f);
    const float inside = fmaxf(fall(before + bin.part(true), after + bin.part(false), 0.0f),
                               fall(before + bin.part(false), after + bin.part(true), 0.0f));
    return has_one_rank ? at_end : fmaxf(at_end, inside);
  }

  __device__ float least_fall(Masses left, Masses right) const {
    return fall(left, right, lost_weight);
  }

  // The bits of scores as `Rough::score` gives them, above or below that of such a fall.
  __device__ u32 score_above(float fall) const { return score(root(fall) + slack, 1.0001f); }
  __device__ u32 score_below(float fall) const {
    return score(fmaxf(root(fall) - slack, 0.0f), 0.9999f);
  }

 private:
  static __device__ float root(float x) { return x * rsqrtf(fmaxf(x, 1e-20f)); }

  __device__ u32 score(float root, float margin) const {
    return __float_as_uint(root * root * whole * margin);
  }

  __device__ float fall(Masses left, Masses right, float more_weight) const {
    const auto of = [&](Masses side) {
      const float deviation = up * float(side.above) - down * float(side.below);
      return __fdividef(deviation * deviation, fmaxf(float(side.weight()) + more_weight, 1.0f));
    };
    return of(left) + of(right);
  }
};
