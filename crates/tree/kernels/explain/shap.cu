// Takes one pass round one tree's tour, and adds the SHAP values that it gives to the rows' sums:
// the twin of src/explain/cpu.rs, which has the same operations in the same order.
//
// A row of blocks takes a pass, and a thread a row. What a step does is the same for all rows that
// go the same way, so the threads first work that out together for a batch of steps.
#include "common/fixed.cuh"
#include "common/node.cuh"

extern __shared__ __align__(16) unsigned char shared_bytes[];

constexpr u32 THREADS = 128, POINTS = 4, BATCH = THREADS / POINTS;
enum Kind : u32 { ENTER, CROSS, LEAVE };

// These four are explained in src/explain/.
struct Step {
  double from, to;
  u32 node, slot_and_kind;
};

struct Point {
  double t, rest, weight;
};

struct Channel {
  double mean, unit;
  u32 own, first_sum;
};

struct Pass {
  Point points[POINTS];
  Channel channel;
  u32 tour, is_deep;
};

struct TourView {
  const Node* nodes;
  const double* details;
  const Step* steps;
  // The column in each slot.
  const u32* columns;
  u32 step_count, slots;
};

struct ShapArgs {
  // The rows of one input after another.
  const float* cells;
  const TourView* tours;
  const Pass* passes;
  i64* sums;
  // Each block's slots; null if they are in shared memory.
  u8* scratch;
  u32 rows, first_tile, most_slots, classifies;
};

// A step, ready for the rows to take.
struct Prepared {
  Node split;
  // For a row that goes left and one that goes right, each point's ratio and share.
  double2 effects[2][POINTS];
  double for_missed;
  // That of the leaf that the step comes to, if there is one.
  double value;
  u32 slot, kind, has_leaf;
};

// Whether a row that goes to `side` passes the split, before a step and after it.
__device__ __forceinline__ u32 passes_before(u32 kind, u32 side) {
  return kind == ENTER || side == kind - 1;
}

__device__ __forceinline__ u32 passes_after(u32 kind, u32 side) {
  return kind == LEAVE || side == kind;
}

__device__ __forceinline__ void prepare(const ShapArgs& args, const Pass& pass,
                                        const TourView& tour, const Step step, u32 at,
                                        Prepared& out) {
  const Point point = pass.points[at];
  const u32 kind = step.slot_and_kind % 4;
  for (u32 side = 0; side < 2; ++side) {
    const double before = passes_before(kind, side), after = passes_after(kind, side);
    const double old = before * point.t + step.from * point.rest;
    const double now = after * point.t + step.to * point.rest, inverse = 1.0 / old;
    out.effects[side][at] = make_double2(
        now * inverse, point.weight * ((before - step.from) * inverse - (after - step.to) / now));
  }
  if (at != 0) return;
  out.split = tour.nodes[step.node];
  out.for_missed = step.to / step.from;
  out.slot = step.slot_and_kind / 4;
  out.kind = kind;
  const Node child = kind == LEAVE ? out.split : tour.nodes[out.split.link + kind];
  out.has_leaf = child.tag & Node::LEAF;
  if (!out.has_leaf) return;
  out.value = child.leaf_value(tour.details, args.classifies, pass.channel.own) - pass.channel.mean;
}

// `values` and `misses` are the thread's own in the first slot. Slots are THREADS apart.
template <bool IS_DEEP>
__device__ __forceinline__ void walk(const ShapArgs& args, const Pass& pass, const TourView& tour,
                                     u32 row, Prepared* batch, double* values, u32* misses) {
  double products[POINTS], totals[POINTS];
  u32 scales[POINTS];
  for (u32 at = 0; at < POINTS; ++at) products[at] = 1.0, totals[at] = 0.0, scales[at] = 0;
  for (u32 first = 0; first < tour.step_count; first += BATCH) {
    const u32 count = min(BATCH, tour.step_count - first), own = threadIdx.x / POINTS;
    __syncthreads();
    if (own < count)
      prepare(args, pass, tour, tour.steps[first + own], threadIdx.x % POINTS, batch[own]);
    __syncthreads();
    for (u32 number = 0; number < count && row < args.rows; ++number) {
      const Prepared& step = batch[number];
      const float cell = args.cells[u64(step.split.feature()) * args.rows + row];
      const bool missing_left = step.split.tag & Node::MISSING_LEFT;
      const u32 side = step.split.tag & Node::SUBSET
                           ? step.split.subset_has(tour.details, cell) == missing_left
                           : double(cell) > step.split.value || (cell != cell && !missing_left);
      const u64 place = u64(step.slot) * THREADS;
      const u32 others = misses[place] - !passes_before(step.kind, side);
      misses[place] = others + !passes_after(step.kind, side);
      double gain = 0.0;
#pragma unroll
      for (u32 at = 0; at < POINTS; ++at) {
        const double2 effect = step.effects[side][at];
        gain += totals[at] * effect.y;
        products[at] *= others ? step.for_missed : effect.x;
        if (IS_DEEP && products[at] < power2(-400)) {
          products[at] *= power2(400), ++scales[at];
        } else if (IS_DEEP && scales[at] > 0 && products[at] >= 1.0) {
          products[at] *= power2(-400), --scales[at];
        }
        if (step.has_leaf && scales[at] == 0) totals[at] += step.value * products[at];
      }
      if (!others) values[place] += gain;
    }
  }
}

extern "C" __global__ void __launch_bounds__(THREADS)
    go_round(const __grid_constant__ ShapArgs args) {
  __shared__ Prepared batch[BATCH];
  const Pass& pass = args.passes[blockIdx.y];
  const TourView tour = args.tours[pass.tour];
  const u32 row = (args.first_tile + blockIdx.x) * THREADS + threadIdx.x;
  const u64 places = u64(args.most_slots) * THREADS,
            block = u64(blockIdx.y) * gridDim.x + blockIdx.x;
  u8* const room = args.scratch ? args.scratch + block * places * 12 : shared_bytes;
  double* const values = (double*)room + threadIdx.x;
  u32* const misses = (u32*)(room + places * 8) + threadIdx.x;
  for (u64 slot = 0; slot < tour.slots; ++slot)
    values[slot * THREADS] = 0.0, misses[slot * THREADS] = 0;
  if (pass.is_deep) {
    walk<true>(args, pass, tour, row, batch, values, misses);
  } else {
    walk<false>(args, pass, tour, row, batch, values, misses);
  }
  for (u64 slot = 0; slot < tour.slots && row < args.rows; ++slot) {
    i64* const sum = args.sums + u64(pass.channel.first_sum + tour.columns[slot]) * args.rows + row;
    atomicAdd((u64*)sum, u64(i64(values[slot * THREADS] * pass.channel.unit)));
  }
}
