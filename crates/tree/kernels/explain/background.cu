// Adds the interventional values that one tree gives for one row and one background row: the twin
// of src/explain/background.rs, which has the method.
//
// A row of blocks takes a pass, and a thread a pair of rows.
#include "explain/pass.cuh"

struct Fork {
  double weight, gain, loss;
  u32 slot, other;
};

extern "C" __global__ void __launch_bounds__(THREADS)
    walk_pairs(const __grid_constant__ ShapArgs args) {
  const u64 pair = (args.first_tile + blockIdx.x) * THREADS + threadIdx.x;
  const u64 row = pair % args.rows, background = pair / args.rows;
  if (background >= args.background_rows) return;
  const Channel channel = args.passes[blockIdx.y].channel;
  const TourView tour = args.tours[args.passes[blockIdx.y].tour];
  // The thread's own are THREADS apart.
  const u64 block = u64(blockIdx.y) * gridDim.x + blockIdx.x;
  Fork* const forks = (Fork*)args.scratch + block * args.most_slots * THREADS + threadIdx.x;
  double weight = 1.0, a = 0.0, b = 0.0;
  for (u64 at = 0, held = 0;;) {
    Node node = tour.nodes[at];
    for (; !(node.tag & Node::LEAF); node = tour.nodes[at]) {
      const u64 input = node.feature();
      const float cell = args.background[input * args.background_rows + background];
      const u32 own = node.link + goes_right(tour, node, args.cells[input * args.rows + row]);
      const u32 other = node.link + goes_right(tour, node, cell), slot = tour.node_slots[at];
      at = own;
      if (own == other) continue;
      u64 found = 0;
      while (found < held && forks[found * THREADS].slot != slot) ++found;
      if (found < held) {
        at = forks[found * THREADS].other == 0 ? other : own;
      } else {
        forks[held++ * THREADS] = {weight, 0.0, 0.0, slot, other};
        a += 1.0;
        weight = weight * a / (a + b);
      }
    }
    const double value =
        (node.leaf_value(tour.details, args.classifies, channel.own) - channel.mean) * weight;
    double gain = a > 0.0 ? value / a : 0.0, loss = b > 0.0 ? value / b : 0.0;
    for (; held > 0 && forks[(held - 1) * THREADS].other == 0; b -= 1.0) {
      const Fork fork = forks[--held * THREADS];
      add_to_sum(args, channel, tour.columns[fork.slot], u32(row), fork.gain - loss);
      gain += fork.gain, loss += fork.loss;
    }
    if (held == 0) return;
    Fork& fork = forks[(held - 1) * THREADS];
    fork.gain = gain, fork.loss = loss, a -= 1.0, b += 1.0;
    weight = fork.weight * b / (a + b);
    at = fork.other;
    fork.other = 0;
  }
}
