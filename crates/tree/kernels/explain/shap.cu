// Takes one pass round one tree's tour, and adds the SHAP values that it gives to the rows' sums:
// the twin of src/explain/cpu.rs, which has the same operations in the same order.
//
// A row of blocks takes a pass, and a thread a row. What a step does is the same for all rows that
// go the same way, so the threads first work that out together for a batch of steps. Each then
// routes its row through the whole batch before it multiplies, so that few reads wait for others.
//
// The host defines NEAR as 1 if the threads' slots are in shared memory, and else as 0.
#include "common/fixed.cuh"
#include "explain/pass.cuh"
#include "team.cuh"

extern __shared__ __align__(16) unsigned char shared_bytes[];

constexpr u32 BATCH = THREADS / POINTS;
static_assert(BATCH == 32, "each lane of a warp reads one step's bits");
#if NEAR
using Place = u32;
#else
using Place = u64;
#endif

enum Kind : u32 { ENTER, CROSS, LEAVE, NO_STEP };

// A step, ready for the rows to take. Those past a tour's end change nothing.
struct Prepared {
  // Each point's ratio and share: for a row that goes left, for one that goes right, and for one
  // that missed an earlier split on the column.
  double2 effects[POINTS][3];
  // In the partner's slot: each point's for a row that passes the column's splits, and for another.
  double2 partners[POINTS];
  // That of the leaf that the step comes to, or 0.
  double value;
  u32 slot, kind;
  // Its split's tag, the first cell of that input, and the greatest cell that goes left.
  u32 first_cell;
  float threshold;
  u32 tag, node;
};

// Whether a row that goes to `side` passes the split, before a step and after it.
__device__ __forceinline__ u32 passes_before(u32 kind, u32 side) {
  return kind == ENTER || side == kind - 1;
}

__device__ __forceinline__ u32 passes_after(u32 kind, u32 side) {
  return kind == LEAVE || side == kind;
}

// For the point `at`, of the step that has this `number` in the tour.
__device__ __forceinline__ void prepare(const ShapArgs& args, const Pass& pass,
                                        const TourView& tour, u32 number, u32 at, Prepared& out) {
  const bool exists = number < tour.step_count;
  const Step step = tour.steps[min(number, tour.step_count - 1)];
  const Point point = pass.points[at];
  const u32 kind = step.slot_and_kind % 4;
  const double2 nothing = make_double2(1.0, 0.0);
  for (u32 side = 0; side < 2; ++side) {
    const double before = passes_before(kind, side), after = passes_after(kind, side);
    const double old = before * point.t + step.from * point.rest;
    const double now = after * point.t + step.to * point.rest, inverse = 1.0 / old;
    const double share = (before - step.from) * inverse - (after - step.to) / now;
    out.effects[at][side] = exists ? make_double2(now * inverse, point.weight * share) : nothing;
  }
  out.effects[at][2] = exists ? make_double2(step.to / step.from, 0.0) : nothing;
  if (step.slot_and_kind / 4 == pass.channel.partner) {
    out.partners[at] =
        make_double2((1.0 - step.to) / (point.t + step.to * point.rest), -1.0 / point.rest);
  }
  if (at != 0) return;
  // A tour's last step leaves the root, and so comes to no leaf.
  const Node split = tour.nodes[step.node];
  const Node child = kind == LEAVE ? split : tour.nodes[split.link + kind];
  out.slot = step.slot_and_kind / 4, out.kind = exists ? kind : NO_STEP;
  out.first_cell = split.feature() * args.rows, out.threshold = __double2float_rd(split.value);
  out.tag = split.tag, out.node = step.node, out.value = 0.0;
  if (!(child.tag & Node::LEAF)) return;
  out.value = child.leaf_value(tour.details, args.classifies, pass.channel.own) - pass.channel.mean;
}

// A bit for each step of a batch: whether the row goes right at its split, whether it has missed an
// earlier one on that column, and whether it has missed any once the step is taken.
struct Route {
  u32 rights = 0, missed_earlier = 0, missed = 0;

  // All of a warp must call this.
  __device__ __forceinline__ Route(const TourView& tour, const float* cells, const Prepared* batch,
                                   u32* misses) {
    const Prepared& own = batch[threadIdx.x % BATCH];
    const auto steps_that = [](bool holds) { return __ballot_sync(ALL_LANES, holds); };
    u32 missing = 0;
#pragma unroll
    for (u32 number = 0; number < BATCH; ++number) {
      const float cell = __ldg(cells + batch[number].first_cell);
      if (cell > batch[number].threshold) rights |= 1u << number;
      if (cell != cell) missing |= 1u << number;
    }
    rights |= missing & ~steps_that(own.tag & Node::MISSING_LEFT);
    for (u32 subsets = steps_that(own.tag & Node::SUBSET); subsets; subsets &= subsets - 1) {
      const u32 number = __ffs(subsets) - 1;
      const Prepared& step = batch[number];
      const u32 side = goes_right(tour, tour.nodes[step.node], cells[step.first_cell]);
      rights = rights & ~(1u << number) | side << number;
    }

    // The steps before which, and after which, the row misses their own split.
    const u32 crossings = steps_that(own.kind == CROSS);
    const u32 before = (crossings & rights) | (steps_that(own.kind == LEAVE) & ~rights);
    const u32 after = (steps_that(own.kind == ENTER) & rights) | (crossings & ~rights);
#pragma unroll
    for (u32 number = 0; number < BATCH; ++number) {
      u32& count = misses[Place(batch[number].slot) * THREADS];
      u32 now = count;
      if (before >> number & 1) --now;
      if (now > 0) missed_earlier |= 1u << number;
      if (after >> number & 1) ++now;
      count = now;
    }
    missed = missed_earlier | after;
  }
};

// `values` and `misses` are the thread's own in the first slot. Slots are THREADS apart.
template <bool IS_DEEP, bool HAS_PARTNER>
__device__ __forceinline__ void walk(const ShapArgs& args, const Pass& pass, const TourView& tour,
                                     u32 row, Prepared* batch, double* values, u32* misses) {
  double products[POINTS], totals[POINTS], partners[POINTS] = {};
  u32 scales[POINTS];
  for (u32 at = 0; at < POINTS; ++at) products[at] = 1.0, totals[at] = 0.0, scales[at] = 0;
  for (u32 first = 0; first < tour.step_count; first += BATCH) {
    const u32 own = threadIdx.x / POINTS;
    __syncthreads();
    prepare(args, pass, tour, first + own, threadIdx.x % POINTS, batch[own]);
    __syncthreads();
    if (!__any_sync(ALL_LANES, row < args.rows)) continue;
    const Route route(tour, args.cells + min(row, args.rows - 1), batch, misses);
#pragma unroll(IS_DEEP ? 1 : HAS_PARTNER ? 4 : BATCH)
    for (u32 number = 0; number < BATCH; ++number) {
      const Prepared& step = batch[number];
      const u32 way = route.missed_earlier >> number & 1 ? 2 : route.rights >> number & 1;
      double gain = 0.0;
#pragma unroll
      for (u32 at = 0; at < POINTS; ++at) {
        const double2 effect = step.effects[at][way];
        gain = at == 0 ? totals[at] * effect.y : gain + totals[at] * effect.y;
        products[at] *= effect.x;
        if (IS_DEEP && products[at] < power2(-400)) {
          products[at] *= power2(400), ++scales[at];
        } else if (IS_DEEP && scales[at] > 0 && products[at] >= 1.0) {
          products[at] *= power2(-400), --scales[at];
        }
        if (HAS_PARTNER && step.slot == pass.channel.partner) {
          partners[at] = route.missed >> number & 1 ? step.partners[at].y : step.partners[at].x;
        }
        if (scales[at] == 0) {
          const double term = step.value * products[at];
          totals[at] += HAS_PARTNER ? term * partners[at] : term;
        }
      }
      values[Place(step.slot) * THREADS] += gain;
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
  u8* const room = NEAR ? shared_bytes : args.scratch + block * places * 12;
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

extern "C" __global__ void __launch_bounds__(THREADS, 4)
    go_round(const __grid_constant__ ShapArgs args) {
  __shared__ Prepared batch[BATCH];
  take_pass<false>(args, batch);
}

// For passes of which some have a partner.
extern "C" __global__ void __launch_bounds__(THREADS, 4)
    go_round_paired(const __grid_constant__ ShapArgs args) {
  __shared__ Prepared batch[BATCH];
  if (args.passes[blockIdx.y].channel.partner == NO_SLOT) return take_pass<false>(args, batch);
  take_pass<true>(args, batch);
}
