// Random draws as pure functions of a key: the twin of src/numeric/random.rs, which explains them.
#pragma once
#include "types.cuh"

struct Key {
  static constexpr u64 CHILDREN = 0, ORDER = 2, FEATURES = 4;
  u64 bits;

  __device__ u64 at(u64 counter) const {
    u64 x = bits + (counter + 1) * 0x9e3779b97f4a7c15ull;
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9ull;
    x = (x ^ (x >> 27)) * 0x94d049bb133111ebull;
    return x ^ (x >> 31);
  }

  __device__ u64 below(u64 counter, u64 bound) const { return __umul64hi(at(counter), bound); }

  // The twin of `Bootstrap::draw`. `totals` is null if all rows are equally likely.
  __device__ u32 row(u32 draw, const u64* totals, u32 rows) const {
    if (!totals) return u32(below(draw, rows));
    // Find the first row whose running total is past the point.
    const u64 point = below(draw, totals[rows - 1]);
    u32 row = 0;
    for (u32 last = rows - 1; row < last;) {
      const u32 middle = (row + last) / 2;
      if (totals[middle] <= point) {
        row = middle + 1;
      } else {
        last = middle;
      }
    }
    return row;
  }

  __device__ Key child(bool right) const { return {at(CHILDREN + right)}; }
  __device__ u64 priority(u32 feature) const { return at(FEATURES + 2 * u64(feature)); }

  __device__ Key categories(u32 feature) const { return {at(FEATURES + 2 * u64(feature) + 1)}; }

  __device__ double random_cut(u32 feature, double low, double high, bool& missing_left) const {
    const u64 drawn = at(FEATURES + 2 * u64(feature) + 1);
    const double threshold = low + double(i64(drawn >> 11)) / double(1ll << 53) * (high - low);
    missing_left = drawn & 1;
    return threshold < high ? threshold : low;
  }
};

struct Draws {
  u64 rounds = 0;
  u32 turn = 0, features, bits = 0;

  __device__ Draws(Key key, u32 features, u32 max_features) : features(features) {
    if (max_features == features) return;
    rounds = key.at(Key::ORDER);
    turn = u32(key.below(Key::ORDER + 1, features));
    bits = 32 - __clz(i32(features - 1));
  }

  __device__ u32 feature(u32 draw) const {
    if (bits == 0) return draw;
    const u32 mask = (1u << bits) - 1;
    u32 x = draw;
    do {
#pragma unroll
      for (u32 round = 0; round < 4; ++round) {
        const u64 key = rounds >> (16 * round) | rounds << ((64 - 16 * round) % 64);
        x = (x * (u32(key >> 8) | 1) + u32(key)) & mask;
        x ^= x >> ((bits + 1) / 2);
      }
    } while (x >= features);
    const u32 turned = x + turn;
    return turned < features ? turned : turned - features;
  }
};
