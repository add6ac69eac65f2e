// Takes one pass round one tree's tour, and adds the SHAP values that it gives to the rows' sums:
// the twin of src/explain/cpu.rs, which has the same operations in the same order.
//
// A row of blocks takes a pass, and a thread a row. What a step does is the same for all rows that
// go the same way, so the threads first work that out together for a batch of steps.
#include "common/fixed.cuh"
#include "explain/pass.cuh"

extern __shared__ __align__(16) unsigned char shared_bytes[];

constexpr u32 BATCH = THREADS / POINTS;
enum Kind : u32 { ENTER, CROSS, LEAVE };

// A step, ready for the rows to take.
struct Prepared {
  Node split;
  // For a row that goes left and one that goes right, each point's ratio and share.
  double2 effects[2][POINTS];
  double for_missed;
  // In the partner's slot: each point's for a row that passes the column's splits, and for another.
  double2 partners[POINTS];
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
  if (step.slot_and_kind / 4 == pass.channel.partner) {
    out.partners[at] =
        make_double2((1.0 - step.to) / (point.t + step.to * point.rest), -1.0 / point.rest);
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
template <bool IS_DEEP, bool HAS_PARTNER>
__device__ __forceinline__ void walk(const ShapArgs& args, const Pass& pass, const TourView& tour,
                                     u32 row, Prepared* batch, double* values, u32* misses) {
  double products[POINTS], totals[POINTS], partners[POINTS] = {};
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
      const u32 side = goes_right(tour, step.split, cell);
      const u64 place = u64(step.slot) * THREADS;
      const u32 others = misses[place] - !passes_before(step.kind, side);
      const u32 missed = misses[place] = others + !passes_after(step.kind, side);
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
        if (HAS_PARTNER && step.slot == pass.channel.partner) {
          partners[at] = missed ? step.partners[at].y : step.partners[at].x;
        }
        if (step.has_leaf && scales[at] == 0) {
          const double term = step.value * products[at];
          totals[at] += HAS_PARTNER ? term * partners[at] : term;
        }
      }
      if (!others) values[place] += gain;
    }
  }
}

template <bool HAS_PARTNER>
__device__ __forceinline__ void take_pass(const ShapArgs& args, Prepared* batch) {
  const Pass& pass = args.passes[blockIdx.y];
  const TourView tour = args.tours[pass.tour];
  const u32 row = u32(args.first_tile + blockIdx.x) * THREADS + threadIdx.x;
  const u64 places = u64(args.most_slots) * THREADS,
            block = u64(blockIdx.y) * gridDim.x + blockIdx.x;
  u8* const room = args.scratch ? args.scratch + block * places * 12 : shared_bytes;
  double* const values = (double*)room + threadIdx.x;
  u32* const misses = (u32*)(room + places * 8) + threadIdx.x;
  for (u64 slot = 0; slot < tour.slots; ++slot)
    values[slot * THREADS] = 0.0, misses[slot * THREADS] = 0;
  if (pass.is_deep) {
    walk<true, HAS_PARTNER>(args, pass, tour, row, batch, values, misses);
  } else {
    walk<false, HAS_PARTNER>(args, pass, tour, row, batch, values, misses);
  }
  for (u64 slot = 0; slot < tour.slots && row < args.rows; ++slot) {
    if (slot == pass.channel.partner) continue;
    add_to_sum(args, pass.channel, tour.columns[slot], row, values[slot * THREADS]);
  }
}

extern "C" __global__ void __launch_bounds__(THREADS)
    go_round(const __grid_constant__ ShapArgs args) {
  __shared__ Prepared batch[BATCH];
  take_pass<false>(args, batch);
}

// For passes of which some have a partner.
extern "C" __global__ void __launch_bounds__(THREADS)
    go_round_paired(const __grid_constant__ ShapArgs args) {
  __shared__ Prepared batch[BATCH];
  if (args.passes[blockIdx.y].channel.partner == NO_SLOT) return take_pass<false>(args, batch);
  take_pass<true>(args, batch);
}
