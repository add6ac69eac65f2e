// Finds the first item in an order, or the first NaN: best_of_spans, then best_of_blocks.
#pragma once
#include "order.cuh"
#include "span.cuh"

struct Best {
  u64 code, index;
};

struct ExtremeArgs {
  Order order;
  const KEY* items;
  // One for each block of best_of_spans.
  Best* bests;
  KEY* value;
  u64* index;
  u64 len, blocks;
};

struct Better {
  __device__ Best operator()(Best a, Best b) const {
    return a.code < b.code || (a.code == b.code && a.index < b.index) ? a : b;
  }
};

// A block reads every so many spans. If every code is the greatest, item 0 is the answer.
extern "C" __global__ void __launch_bounds__(SUM_THREADS) best_of_spans(ExtremeArgs args) {
  // In a rising order, this takes NaN's code round to 0.
  const Code turn = FLOAT && args.order.reverse == 0;
  Code best = ~Code(0);
  u64 index = 0;
  for_each_item(args.items, args.len, [&](KEY item, u64 at) {
    const Code code = args.order.encode_tied(item) + turn;
    if (code < best) best = code, index = at;
  });
  const Best found = BlockTeam().reduce(Best{best, index}, Better());
  if (threadIdx.x == 0) args.bests[blockIdx.x] = found;
}

// One block reads the other kernel's answers, and writes the value and its index.
extern "C" __global__ void __launch_bounds__(SUM_THREADS) best_of_blocks(ExtremeArgs args) {
  Best best = args.bests[0];
  for (u32 at = threadIdx.x; at < args.blocks; at += SUM_THREADS)
    best = Better()(best, args.bests[at]);
  best = BlockTeam().reduce(best, Better());
  if (threadIdx.x == 0) *args.value = args.items[best.index], *args.index = best.index;
}
