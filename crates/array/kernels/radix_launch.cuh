// Launches the kernels of radix_sort.cu from the device: the twin of `RadixSort::sort`.
//
// Defines: those of radix_sort.cu, which the program is linked with.
#pragma once
#include "launcher.cuh"
#include "pass_args.cuh"
#include "scan_args.cuh"

extern "C" __global__ void count_digits(PassArgs);
extern "C" __global__ void scatter_digits(PassArgs);
extern "C" __global__ void sum_spans(ScanArgs);
extern "C" __global__ void scan_spans(ScanArgs);

struct SortBuffers {
  Tile* tiles;
  KEY* keys[2];
  u32* values[2];
  u32* counts;
  u32* scan_totals;
  u64 most_spans;

  __device__ void sort(const Launcher& launch, u32 count, u32 bits) const {
    const u64 len = u64(count) * MAX_DIGITS;
    const u64 span = ((len - 1) / most_spans / SCAN_STEP + 1) * SCAN_STEP;
    const u32 spans = u32((len - 1) / span + 1);
    const ScanArgs scan{counts, scan_totals, len, span};
    for (u32 left = radix_passes(bits); left > 0; left--) {
      const u32 from = left % 2, to = 1 - from;
      const PassArgs pass{tiles, keys[from], keys[to], values[from], values[to], counts, left};
      launch(count_digits, pass, count, RADIX_THREADS);
      launch(sum_spans, scan, spans - 1, SCAN_THREADS);
      launch(scan_spans, scan, spans, SCAN_THREADS);
      launch(scatter_digits, pass, count, RADIX_THREADS);
    }
  }
};
