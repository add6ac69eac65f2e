// Scores cuts among any number of classes, at the same cost however many there are.
//
// Each side has the sum of one term for each class, and a row that crosses changes only the terms
// of its own class. By how much depends on that class's weight ahead of the row. That takes a scan
// for each class, or where they are many a second sort, by class. The interface is that of
// sums.cuh.
#pragma once
#include "cart/batch.cuh"

using Term = Criterion::Term;
using Sums = Side<Term>;

// One for each class of each output.
using Carry = Weight;

// A label and a position in the block share a 32-bit key.
constexpr u32 POSITION_BITS = 12;

struct Terms {
  Weight weight;
  Term left, right;

  __device__ Terms operator+(const Terms& other) const {
    return {weight + other.weight, left + other.left, right + other.right};
  }
};

// Gives each item the weight of its class ahead of it in the team, and in the whole team. `present`
// has a bit for each class of the team's items.
template <class Team>
__device__ __forceinline__ void scan_classes(const Team& team, const u32 (&labels)[ITEMS],
                                             const Weight (&weights)[ITEMS], u32 present,
                                             Weight (&ahead)[ITEMS], Weight (&totals)[ITEMS]) {
#pragma unroll 1
  for (; team.any_in_crew(present != 0); present &= present - 1) {
    const u32 label = __ffs(present) - 1;
    Weight mine = 0;
#pragma unroll
    for (u32 i = 0; i < ITEMS; ++i) mine += labels[i] == label ? weights[i] : 0;
    Scanned<Weight> scanned = team.scan(mine, Plus(), Weight(0));
#pragma unroll
    for (u32 i = 0; i < ITEMS; ++i) {
      if (labels[i] != label) continue;
      ahead[i] = scanned.before, totals[i] = scanned.total;
      scanned.before += weights[i];
    }
  }
}

// The same for any number of classes.
template <class Team>
__device__ __forceinline__ void sort_classes(const Team& team, const u32 (&labels)[ITEMS],
                                             const Weight (&weights)[ITEMS], void* shared,
                                             Weight (&ahead)[ITEMS], Weight (&totals)[ITEMS]) {
  u32 keys[ITEMS];
#pragma unroll
  for (u32 i = 0; i < ITEMS; ++i) keys[i] = labels[i] << POSITION_BITS | (threadIdx.x * ITEMS + i);
  team_sort(team, keys, (u32*)shared);

  // Values pass between the two orders through shared memory.
  Weight* const room = (Weight*)shared;
  const auto own = [&](u32 i) -> Weight& { return room[i * blockDim.x + threadIdx.x]; };
  const auto sorted = [&](u32 i) -> Weight& {
    const u32 position = keys[i] % (1 << POSITION_BITS);
    return room[position % ITEMS * blockDim.x + position / ITEMS];
  };
  const auto hand_back = [&](Weight(&values)[ITEMS]) {
#pragma unroll
    for (u32 i = 0; i < ITEMS; ++i) sorted(i) = values[i];
    team.sync();
#pragma unroll
    for (u32 i = 0; i < ITEMS; ++i) values[i] = own(i);
    team.sync();
  };
#pragma unroll
  for (u32 i = 0; i < ITEMS; ++i) own(i) = weights[i];
  team.sync();

  // The running weight before each item, and after the last.
  Weight running[ITEMS + 1] = {};
#pragma unroll
  for (u32 i = 0; i < ITEMS; ++i) running[i + 1] = running[i] + sorted(i);
  const Scanned<Weight> scanned = team.scan(running[ITEMS], Plus(), Weight(0));

  // The running weights at which classes end. An item's class starts at the last end before it.
  const u32 next = team.from_next(keys[0]);
  bool ends[ITEMS];
  Weight first_end = scanned.total, last_end = 0;
#pragma unroll
  for (u32 i = 0; i < ITEMS; ++i) {
    ends[i] = (keys[i] ^ (i + 1 < ITEMS ? keys[(i + 1) % ITEMS] : next)) >> POSITION_BITS;
    if (ends[i]) last_end = scanned.before + running[i + 1], first_end = min(first_end, last_end);
  }
  Weight start = team.scan(last_end, Greatest(), Weight(0)).before;
  Weight end = team.template scan<BACKWARDS>(first_end, Least(), scanned.total).before;
#pragma unroll
  for (u32 i = 0; i < ITEMS; ++i) {
    ahead[i] = scanned.before + running[i] - start;
    totals[i] = start;
    if (ends[i]) start = scanned.before + running[i + 1];
  }
#pragma unroll
  for (i32 i = ITEMS - 1; i >= 0; --i) {
    if (ends[i]) end = scanned.before + running[i + 1];
    totals[i] = end - totals[i];
  }
  hand_back(ahead);
  hand_back(totals);
}

template <class Team, class Rows, class Found>
__device__ __forceinline__ void score_cuts(const Team& team, const Batch& batch, const Open& node,
                                           const Rows& rows, u32 wanted, const Carry* earlier,
                                           const Carry* all, void* shared, Found found) {
  const Measure measure = batch.measure(node);
  const auto term = [&](Weight weight) { return Criterion::term(measure, weight); };
  double scores[ITEMS] = {};
  for (u32 output = 0; output < batch.output_count(); ++output) {
    const Scale scale(batch, node, output);
    u32 labels[ITEMS];
    Weight weights[ITEMS], ahead[ITEMS] = {}, totals[ITEMS] = {};
#pragma unroll
    for (u32 i = 0; i < ITEMS; ++i) {
      labels[i] = rows.has(i) ? rows.target(i, scale) : 0;
      weights[i] = rows.has(i) ? rows.weight(i) : 0;
    }
    const u32 first = batch.first_channels[output];
    u32 present = 0;
#pragma unroll
    for (u32 i = 0; i < ITEMS; ++i) present |= 1u << labels[i] % 32;
    present = team.reduce(present, [](u32 a, u32 b) { return a | b; });
    // About as many scans as cost one sort.
    const bool are_many = __popc(present) > 4 + 3 * bit_length(team.size) / 2;
    if (batch.first_channels[output + 1] - first > 32 || team.any_in_crew(are_many)) {
      sort_classes(team, labels, weights, shared, ahead, totals);
    } else {
      scan_classes(team, labels, weights, present, ahead, totals);
    }

    // What the rows add to the left's terms, and take from the right's.
    Terms running[ITEMS], mine{};
#pragma unroll
    for (u32 i = 0; i < ITEMS; ++i) {
      const Weight before = ahead[i] + (earlier ? earlier[first + labels[i]] : 0);
      const Weight rest = (all ? all[first + labels[i]] : totals[i]) - before;
      mine = mine + Terms{weights[i], term(before + weights[i]) - term(before),
                          term(rest) - term(rest - weights[i])};
      running[i] = mine;
    }
    Scanned<Terms> scanned = team.scan(mine, Plus(), Terms{});

    // Once every row has crossed, the left's terms are the node's.
    Term whole = scanned.total.left;
    if (all) {
      Terms start{};
      whole = {};
      for (u32 at = first + team.rank; at < batch.first_channels[output + 1]; at += team.size) {
        const Weight before = earlier ? earlier[at] : 0;
        start = start + Terms{before, term(before), term(all[at]) - term(all[at] - before)};
        whole = whole + term(all[at]);
      }
      scanned.before = scanned.before + team.reduce(start, Plus());
      whole = team.reduce(whole, Plus());
    }
#pragma unroll
    for (u32 i = 0; i < ITEMS; ++i) {
      if (!(wanted >> i & 1)) continue;
      const Terms crossed = scanned.before + running[i];
      const Sums left{crossed.weight, crossed.left};
      const Sums right{measure.weight - crossed.weight, whole - crossed.right};
      scores[i] = scores[i] + Criterion::class_score(measure, left, right, whole);
      if (output + 1 == batch.output_count()) found(i, scores[i], left, right);
    }
  }
}

template <class Rows>
__device__ __forceinline__ void sum_tile(const Batch& batch, const Open& node, const Rows& rows,
                                         Carry* carries) {
  // Few classes meet in shared memory first, so that they do not queue for the same addresses.
  constexpr u32 FEW = 1024;
  __shared__ Carry near[FEW];
  const u32 channels = batch.first_channels[batch.output_count()];
  Carry* const sums = channels <= FEW ? near : carries;
  for (u32 at = threadIdx.x; at < channels; at += blockDim.x) sums[at] = 0;
  __syncthreads();
  for (u32 output = 0; output < batch.output_count(); ++output) {
    const Scale scale(batch, node, output);
    Carry* const own = sums + batch.first_channels[output];
#pragma unroll
    for (u32 i = 0; i < ITEMS; ++i) {
      if (rows.has(i)) atomicAdd(own + rows.target(i, scale), rows.weight(i));
    }
  }
  __syncthreads();
  if (sums == carries) return;
  for (u32 at = threadIdx.x; at < channels; at += blockDim.x) carries[at] = sums[at];
}
