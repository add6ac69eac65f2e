// An exclusive sum scan in place, which wraps round: sum_spans, then scan_spans.
//
// A block takes one span of the items, and goes through it a step at a time.
// Defines: those of scan_args.cuh.
#include "scan_args.cuh"
#include "team.cuh"

static_assert(SCAN_ITEMS % 2 == 1, "an odd share keeps a warp's threads in different banks");

// Reads a full span, and writes its total.
extern "C" __global__ void __launch_bounds__(SCAN_THREADS) sum_spans(ScanArgs args) {
  const SCAN_ITEM* items = args.items + blockIdx.x * args.span + threadIdx.x;
  SCAN_ITEM sum = 0;
  for (u64 start = 0; start < args.span; start += SCAN_STEP) {
#pragma unroll
    for (u32 i = 0; i < SCAN_ITEMS; i++) sum += items[start + i * SCAN_THREADS];
  }
  const SCAN_ITEM total = BlockTeam().reduce(sum, Plus());
  if (threadIdx.x == 0) args.totals[blockIdx.x] = total;
}

// Reads the totals of earlier spans, and replaces each item of its own by the sum before it.
extern "C" __global__ void __launch_bounds__(SCAN_THREADS) scan_spans(ScanArgs args) {
  __shared__ SCAN_ITEM staged[SCAN_STEP];

  SCAN_ITEM carry = 0;
  for (u32 span = threadIdx.x; span < blockIdx.x; span += SCAN_THREADS) carry += args.totals[span];
  carry = BlockTeam().reduce(carry, Plus());

  const u64 first = blockIdx.x * args.span, end = min(first + args.span, args.len);
  for (u64 start = first; start < end; start += SCAN_STEP) {
    // Neighbouring threads load neighbouring items.
    SCAN_ITEM* items = args.items + start;
    const u32 count = u32(min(end - start, u64(SCAN_STEP)));
#pragma unroll
    for (u32 i = 0; i < SCAN_ITEMS; i++) {
      const u32 at = i * SCAN_THREADS + threadIdx.x;
      staged[at] = at < count ? items[at] : 0;
    }
    __syncthreads();

    // Each thread scans a run of consecutive ones.
    SCAN_ITEM* run = staged + threadIdx.x * SCAN_ITEMS;
    SCAN_ITEM before[SCAN_ITEMS], sum = 0;
#pragma unroll
    for (u32 i = 0; i < SCAN_ITEMS; i++) {
      before[i] = sum;
      sum += run[i];
    }
    const Scanned<SCAN_ITEM> runs = BlockTeam().scan(sum, Plus(), SCAN_ITEM(0));
#pragma unroll
    for (u32 i = 0; i < SCAN_ITEMS; i++) run[i] = carry + runs.before + before[i];
    carry += runs.total;
    __syncthreads();

    // Each thread stores the places that it loaded, so the next step need not wait.
#pragma unroll
    for (u32 i = 0; i < SCAN_ITEMS; i++) {
      const u32 at = i * SCAN_THREADS + threadIdx.x;
      if (at < count) items[at] = staged[at];
    }
  }
}
