// What the kernels of scan.cu take.
//
// Defines: SCAN_ITEM, the type; SCAN_THREADS; SCAN_ITEMS, a thread's share of a step.
#pragma once
#include "types.cuh"

constexpr u32 SCAN_STEP = SCAN_THREADS * SCAN_ITEMS;

struct ScanArgs {
  SCAN_ITEM* items;
  // One for each span but the last.
  SCAN_ITEM* totals;
  u64 len;
  // The items in a span: a whole number of steps.
  u64 span;
};
