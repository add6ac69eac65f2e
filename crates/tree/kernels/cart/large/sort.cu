// Searches a large node by sorting: gather_keys, a radix sort, sum_tiles, scan_tiles, sweep_tiles.
//
// Each kernel has a block for each tile of the chunk, and a thread has ITEMS rows.
#include "cart/large/task.cuh"

extern __shared__ __align__(16) unsigned char shared_bytes[];

// A sorted key carries its row's slot in the node, or its count and label where those say it all
// and fit in a word.
struct Carried {
  u32 label_bits;
  bool has_label;

  __device__ Carried(const LargeArgs& args, const Open& node)
      : label_bits(BINARY ? 1 : bit_length(args.channels - 1)),
        has_label(LABELS && !MANY_OUTPUTS && !FRACTIONAL &&
                  (BINARY || bit_length(node.weight) + label_bits <= 32)) {}

  __device__ u32 word(const Batch& batch, Entry entry, u32 slot) const {
    return has_label ? entry.count() << label_bits | batch.label(entry, 0) : slot;
  }
};

__device__ __forceinline__ Task& task_of_block(const LargeArgs& args) {
  return args.tasks[args.tile_tasks[args.chunk_start + blockIdx.x]];
}

// Copies the keys in the task's window to the sort's input, in any order.
extern "C" __global__ void __launch_bounds__(THREADS, 2)
    gather_keys(const __grid_constant__ LargeArgs args) {
  const BlockTeam team;
  Task& task = task_of_block(args);
  if (!args.in_chunk(task.first_tile)) {
    if (team.rank == 0) args.tiles[blockIdx.x] = {};
    return;
  }
  const u32 first_tile = task.first_tile - args.chunk_start, tile = blockIdx.x - first_tile;
  const u32 low = task.low, width = task.high - low, bits = bit_length(width);
  if (team.rank == 0) {
    const u32 rows = min(TILE, task.rows - min(task.rows, tile * TILE));
    args.tiles[blockIdx.x] = {rows, first_tile, pieces(task.rows, TILE), bits};
  }
  u32* const keys_out = args.keys[radix_passes(bits) & 1] + u64(first_tile) * TILE;
  u32* const slots_out = args.slots[radix_passes(bits) & 1] + u64(first_tile) * TILE;
  const Open node = args.node(task);
  const Pass pass = args.pass(task);
  const bool whole = task.rows == node.rows;
  const Carried carried(args, node);

#pragma unroll 1
  for (u32 source = tile; source < pieces(node.rows, TILE); source += args.tiles_for(task)) {
    Entry entries[ITEMS];
    u32 keys[ITEMS], words[ITEMS], inside = 0;
    const auto holds =
        gather_tile(args.batch, node, pass.rule.column, source * TILE, entries, keys);
#pragma unroll
    for (u32 i = 0; i < ITEMS; ++i) {
      keys[i] = pass.key(keys[i]) - low;
      const bool is_inside = holds(i) & (keys[i] <= width);
      inside |= u32(is_inside) << i;
      words[i] = is_inside ? carried.word(args.batch, entries[i], holds.at(i)) : 0;
    }
    u32 to = source * TILE + team.rank;
    if (!whole) {
      const Scanned<u32> scanned = team.scan(u32(__popc(inside)), Plus(), 0u);
      const u32 start = team.rank == 0 ? atomicAdd(&task.gathered, scanned.total) : 0;
      to = team.from_leader(start) + scanned.before;
    }
#pragma unroll
    for (u32 i = 0; i < ITEMS; ++i) {
      if (!(inside >> i & 1)) continue;
      keys_out[to] = keys[i];
      slots_out[to] = words[i];
      to += whole ? THREADS : 1;
    }
  }
}

// The thread's items of the block's sorted tile.
struct TileRows {
  const Batch& batch;
  const Open& node;
  Carried carried;
  u32 count;
  // With a carried label, that stands in place of the row.
  Entry entries[ITEMS];

  __device__ TileRows(const LargeArgs& args, const Open& node, u32 rows)
      : batch(args.batch),
        node(node),
        carried(args, node),
        count(rows - min(rows, threadIdx.x * ITEMS)) {
    const u32* words = args.slots[0] + u64(blockIdx.x) * TILE + threadIdx.x * ITEMS;
    const u32 bits = carried.label_bits;
#pragma unroll
    for (u32 i = 0; i < ITEMS; ++i) {
      if (!has(i)) continue;
      entries[i] = carried.has_label ? Entry{words[i] & ((1u << bits) - 1), words[i] >> bits << 1}
                                     : batch.entries[node.start + words[i]];
    }
  }

  __device__ bool has(u32 i) const { return i < count; }
  __device__ Weight weight(u32 i) const { return batch.weight(node, entries[i]); }
  __device__ Target target(u32 i, const Scale& scale) const {
    return carried.has_label ? entries[i].row : scale.target(batch, entries[i]);
  }
};

extern "C" __global__ void __launch_bounds__(THREADS)
    sum_tiles(const __grid_constant__ LargeArgs args) {
  const u32 rows = args.tiles[blockIdx.x].rows;
  if (rows == 0) return;
  const Open node = args.node(task_of_block(args));
  Carry* const carries = args.earlier + u64(blockIdx.x) * args.channels;
  sum_tile(args.batch, node, TileRows(args, node, rows), carries);
}

// The block of a task's first tile scans all its tiles' sums. A team takes a channel: a warp if
// channels are few, and a single lane if they are many.
extern "C" __global__ void scan_tiles(const __grid_constant__ LargeArgs args) {
  const Tile tile = args.tiles[blockIdx.x];
  if (tile.rows == 0 || tile.first != blockIdx.x) return;
  const u32 task = args.tile_tasks[args.chunk_start + blockIdx.x];
  const auto outside = [&](bool behind, u32 channel) {
    const bool exists = args.most_bins && channel < args.channels;
    return exists ? args.outside_window(task, behind)[channel] : Carry{};
  };
  const WarpTeam team(args.channels < 32 ? 32 : 1);
  const u64 first = u64(blockIdx.x) * args.channels;
  for (u32 channel = threadIdx.x / team.size; team.any_in_crew(channel < args.channels);
       channel += blockDim.x / team.size) {
    Carry running = outside(false, channel);
    for (u32 from = 0; from < tile.tiles; from += team.size) {
      const bool exists = channel < args.channels && from + team.rank < tile.tiles;
      Carry* const own = args.earlier + first + u64(from + team.rank) * args.channels + channel;
      const Scanned<Carry> scanned = team.scan(exists ? *own : Carry{}, Plus(), Carry{});
      if (exists) *own = running + scanned.before;
      running = running + scanned.total;
    }
    if (channel < args.channels && team.rank == 0) {
      args.all[first + channel] = running + outside(true, channel);
    }
  }
}

extern "C" __global__ void __launch_bounds__(THREADS)
    sweep_tiles(const __grid_constant__ LargeArgs args) {
  const BlockTeam team;
  const Tile tile = args.tiles[blockIdx.x];
  if (tile.rows == 0) return;
  const Task& task = task_of_block(args);
  const Open node = args.node(task);
  const u32* sorted = args.keys[0] + u64(tile.first) * TILE;
  const u32 number = blockIdx.x - tile.first, first = number * TILE + team.rank * ITEMS;

  // The last key stands for all after it, so that there is no cut at the window's end.
  u32 keys[ITEMS + 1];
#pragma unroll
  for (u32 i = 0; i <= ITEMS; ++i) keys[i] = task.low + sorted[min(first + i, task.rows - 1)];
  Cut best = Cut::none();
  if (sorted[0] != sorted[task.rows - 1]) {
    sweep(team, args.batch, node, args.pass(task), TileRows(args, node, tile.rows),
          task.rows_before + first, keys, args.earlier + u64(blockIdx.x) * args.channels,
          args.all + u64(tile.first) * args.channels, shared_bytes, best);
    best = team.reduce(best, Better());
  } else if (task.rows == node.rows) {
    best.constants = Open::feature_bit(task.feature);
  }
  if (team.rank == 0) args.cuts[task.first_cut + number] = best;
}
