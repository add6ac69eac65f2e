// Puts a group of ranked columns in bins: weigh_ranks, a scan, find_marks, and once the host has
// made bins of the marks, write_bins. At the end, group_bins lays all of them out a second time.
#include "boost/split.cuh"
#include "common/column.cuh"
#include "common/matrix.cuh"
#include "team.cuh"

struct BinArgs {
  const Column* columns;
  // The rows to take, by their numbers in the matrix, and their whole weights; null if all are 1.
  const u32* numbers;
  const u64* weights;
  // For each column, the weight at each rank and at that of NaN; after the scan, of all before.
  u64* totals;
  const u64* starts;
  // For each column, 2 * BINS numbers: the twin of `Marks` in src/train/boost/histogram/bins.rs.
  float* marks;
  // How many values each has, or more than max_bins.
  u32* counts;
  // For each column, BINS places for the greatest value of each bin.
  const float* tops;
  Feature* features;
  u8* by_column;
  u8* by_group;
  // `blocks` is how many share a column.
  u32 rows, blocks, max_bins, are_training, feature_count, group;
};

// A thread takes rows of one column.
extern "C" __global__ void weigh_ranks(const __grid_constant__ BinArgs args) {
  const u32 feature = blockIdx.x / args.blocks;
  const Column column = args.columns[feature];
  u64* const totals = args.totals + args.starts[feature];
  const u32 step = args.blocks * blockDim.x, lane = threadIdx.x % 32;
  for (u32 row = blockIdx.x % args.blocks * blockDim.x + threadIdx.x; row - lane < args.rows;
       row += step) {
    const u64 weight = row >= args.rows ? 0 : args.weights ? args.weights[row] : 1;
    const u32 rank = weight ? column.rank(args.numbers[row]) : NONE;
    if (column.missing <= args.max_bins) {
      // All that matters is which values there are.
      if (weight) totals[rank] = 1;
    } else if (args.weights) {
      if (weight) atomicAdd(totals + rank, weight);
    } else {
      const u32 peers = __match_any_sync(ALL_LANES, rank);
      if (weight && __ffs(peers) == lane + 1) atomicAdd(totals + rank, u64(__popc(peers)));
    }
  }
}

// A warp takes a column. Sums of several columns may have wrapped round, but no difference has.
extern "C" __global__ void find_marks(const __grid_constant__ BinArgs args) {
  const WarpTeam warp(32);
  const Column column = args.columns[blockIdx.x];
  const u64* const before = args.totals + args.starts[blockIdx.x];
  float* const marks = args.marks + u64(blockIdx.x) * 2 * BINS;
  u32 count = 0;
  for (u32 first = 0; first < column.missing && count <= args.max_bins; first += 32) {
    const u32 rank = first + warp.rank;
    const bool is_present = rank < column.missing && before[rank + 1] != before[rank];
    const u32 votes = warp.votes(is_present);
    if (is_present) marks[count + __popc(votes & ((1u << warp.rank) - 1))] = column.values[rank];
    count += __popc(votes);
  }
  if (warp.rank == 0) args.counts[blockIdx.x] = count;
  warp.sync();
  if (count <= args.max_bins) return;
  const u64 total = before[column.missing] - before[0];
  for (u32 mark = warp.rank; mark < 2 * (args.max_bins - 1); mark += 32) {
    const u64 least = (mark / 2 + 1) * total + mark % 2;
    u32 rank = 0;
    for (u32 left = column.missing; left > 1; left -= left / 2) {
      if ((before[rank + left / 2] - before[0]) * args.max_bins < least) rank += left / 2;
    }
    marks[mark] = column.values[rank];
  }
}

// The twin of `Bins::of`. A thread takes rows of one column.
extern "C" __global__ void write_bins(const __grid_constant__ BinArgs args) {
  const u32 number = blockIdx.x / args.blocks;
  const Column column = args.columns[number];
  Feature& feature = args.features[number];
  const float* const tops = args.tops + u64(number) * BINS;
  const u32 bins = feature.bins, step = args.blocks * blockDim.x;
  bool has_missing = false;
  for (u32 row = blockIdx.x % args.blocks * blockDim.x + threadIdx.x; row < args.rows;
       row += step) {
    const u32 rank = column.rank(args.numbers[row]);
    u32 bin = bins;
    if (rank != column.missing && bins > 0) {
      const float value = column.values[rank];
      bin = 0;
      for (u32 left = bins; left > 1; left -= left / 2) {
        if (tops[bin + left / 2 - 1] < value) bin += left / 2;
      }
      if (feature.is_categorical && tops[bin] != value) bin = bins;
    }
    args.by_column[u64(number) * args.rows + row] = u8(bin);
    has_missing |= bin == bins;
  }
  if (has_missing && args.are_training) feature.has_missing = 1;
}

// A thread takes four features of a row, which are one word.
extern "C" __global__ void group_bins(const __grid_constant__ BinArgs args) {
  const u32 words = args.group / 4, groups = (args.feature_count + args.group - 1) / args.group;
  const u64 all = u64(groups) * args.rows * words, step = u64(gridDim.x) * blockDim.x;
  for (u64 at = u64(blockIdx.x) * blockDim.x + threadIdx.x; at < all; at += step) {
    const u64 row = at / words % args.rows,
              first = at / words / args.rows * args.group + at % words * 4;
    u32 word = 0;
    for (u32 i = 0; i < 4 && first + i < args.feature_count; ++i) {
      word |= u32(args.by_column[(first + i) * args.rows + row]) << 8 * i;
    }
    ((u32*)args.by_group)[at] = word;
  }
}

struct GatherArgs {
  DeviceMatrix matrix;
  const u32* numbers;
  double* values;
  u32 rows, padding;
};

// Copies some rows of a matrix, one feature after another. A block takes a feature.
extern "C" __global__ void gather_rows(const __grid_constant__ GatherArgs args) {
  for (u32 row = threadIdx.x; row < args.rows; row += blockDim.x) {
    args.values[u64(blockIdx.x) * args.rows + row] =
        args.matrix.get_real(args.numbers[row], blockIdx.x);
  }
}
