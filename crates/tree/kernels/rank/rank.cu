// Ranks a group of columns: load_cells, a radix sort, mark_runs, a scan, write_ranks. Once all are
// ranked, copy_ranks may lay them out a second time.
//
// A block takes one tile of one column, and a thread takes cells.
#include "common/column.cuh"
#include "common/matrix.cuh"
#include "tile.cuh"

constexpr u32 MISSING_KEY = ~0u;

struct RankArgs {
  DeviceMatrix matrix;
  // Sorted cells as keys, their rows, and the tile table of the sort.
  u32* keys;
  u32* rows_of_keys;
  Tile* tiles;
  // 1 where a run of equal keys ends. After the scan, the number of runs that ended earlier.
  u32* runs;
  Column* columns;
  // For each column, whether a cell is so large that float32 may have rounded a whole number.
  u32* are_large;
  u64* first_infinity;
  u32 rows, features, first_feature, column_tiles;
};

// The part of a column that this block has.
struct Span {
  u32 feature, first_row, end_row;
  u64 column_start;

  // Consecutive blocks take one column, or the same rows ACROSS neighbouring ones.
  enum Order { DOWN, ACROSS };

  __device__ Span(const RankArgs& args, Order order) {
    const u32 block = blockIdx.x;
    feature = order == ACROSS ? block % args.features : block / args.column_tiles;
    first_row = (order == ACROSS ? block / args.features : block % args.column_tiles) * TILE;
    end_row = min(first_row + TILE, args.rows);
    column_start = u64(feature) * args.column_tiles * TILE;
  }
};

// Writes keys that order as the cells do, with -0.0 and 0.0 as one and NaN last.
extern "C" __global__ void load_cells(RankArgs args) {
  // A row's cells lie together in a row-major matrix.
  const Span span(args, Span::ACROSS);
  for (u32 row = span.first_row + threadIdx.x; row < span.end_row; row += blockDim.x) {
    const float cell = args.matrix.get(row, span.feature);
    note_infinity(cell, row, args.first_feature + span.feature, args.first_infinity);
    const u32 bits = cell == 0.0f ? 0 : __float_as_uint(cell);
    const u32 key = bits ^ (u32(i32(bits) >> 31) | 1u << 31);
    args.keys[span.column_start + row] = cell != cell ? MISSING_KEY : key;
    args.rows_of_keys[span.column_start + row] = row;
  }
  if (threadIdx.x == 0) {
    const u32 first = span.feature * args.column_tiles;
    args.tiles[first + span.first_row / TILE] = {span.end_row - span.first_row, first,
                                                 args.column_tiles, 32};
  }
}

extern "C" __global__ void mark_runs(RankArgs args) {
  const Span span(args, Span::DOWN);
  const u32* keys = args.keys + span.column_start;
  for (u32 at = span.first_row + threadIdx.x; at < span.first_row + TILE; at += blockDim.x) {
    args.runs[span.column_start + at] = at + 1 < args.rows && keys[at] != keys[at + 1];
  }
}

__device__ __forceinline__ float cell_of(u32 key) {
  return __uint_as_float(key ^ (u32(i32(~key) >> 31) | 1u << 31));
}

// One thread for each column: tells the host how much room its ranks and values need.
extern "C" __global__ void count_values(RankArgs args) {
  const u32 feature = blockIdx.x * blockDim.x + threadIdx.x;
  if (feature >= args.features) return;
  const u64 first = u64(feature) * args.column_tiles * TILE, last = first + args.rows - 1;
  const u32 top = args.runs[last] - args.runs[first];
  const bool has_missing = args.keys[last] == MISSING_KEY;
  const u8 shift = top < 1 << 8 ? 0 : top < 1 << 16 ? 1 : 2;
  args.columns[feature] = {nullptr,         nullptr, top + !has_missing,
                           u16(1 << shift), shift,   has_missing};
  u64 greatest = first;
  for (u32 step = 1u << 30; step > 0; step /= 2) {
    if (greatest + step <= last && args.keys[greatest + step] != MISSING_KEY) greatest += step;
  }
  const float large = float(1 << 24);
  args.are_large[feature] =
      cell_of(args.keys[first]) <= -large || cell_of(args.keys[greatest]) >= large;
}

extern "C" __global__ void write_ranks(RankArgs args) {
  // The writes are scattered, and one column at a time fits in the cache.
  const Span span(args, Span::DOWN);
  const Column column = args.columns[span.feature];
  const u32 *keys = args.keys + span.column_start, *runs = args.runs + span.column_start;
  for (u32 at = span.first_row + threadIdx.x; at < span.end_row; at += blockDim.x) {
    const u32 rank = runs[at] - runs[0], row = args.rows_of_keys[span.column_start + at];
    column.set_rank(row, rank);
    const u32 key = keys[at];
    if (key != MISSING_KEY && (at == 0 || keys[at - 1] != key)) {
      column.values[rank] = cell_of(key);
    }
  }
}

struct CopyArgs {
  const Column* from;
  const Column* to;
  u32 rows, features, block_rows;
};

// Copies all the ranks to columns that lie otherwise. A block takes a few rows.
extern "C" __global__ void copy_ranks(CopyArgs args) {
  const u32 first_row = blockIdx.x * args.block_rows;
  const u32 cells = min(args.block_rows, args.rows - first_row) * args.features;
  for (u32 cell = threadIdx.x; cell < cells; cell += blockDim.x) {
    const u32 row = first_row + cell / args.features, feature = cell % args.features;
    args.to[feature].set_rank(row, args.from[feature].rank(row));
  }
}
