// The kernels that compare and move items, and so need only their size and their order.
//
// Defines: MAX_AXES; and those of order.cuh, span.cuh, select.cuh and scan.cu.
#include "extreme.cuh"
#include "scan.cu"
#include "select.cuh"

struct PackArgs {
  const KEY* from;
  KEY* to;
  u64 len, axes;
  // For each axis, last first.
  u64 lens[MAX_AXES];
  i64 strides[MAX_AXES];
};

// A thread copies one item of a strided array to its place in C order.
extern "C" __global__ void __launch_bounds__(SUM_THREADS) pack(PackArgs args) {
  const u64 at = u64(blockIdx.x) * SUM_THREADS + threadIdx.x;
  if (at >= args.len) return;
  i64 offset = 0;
  u64 rest = at;
  for (u32 axis = 0; axis < args.axes; axis++) {
    offset += i64(rest % args.lens[axis]) * args.strides[axis];
    rest /= args.lens[axis];
  }
  args.to[at] = args.from[offset];
}

struct WidenArgs {
  const KEY* from;
  u64* to;
  u64 len;
};

// A block copies SUM_STEPS items a thread to wider integers.
extern "C" __global__ void __launch_bounds__(SUM_THREADS) widen(WidenArgs args) {
  const u64 first = u64(blockIdx.x) * SUM_THREADS * SUM_STEPS + threadIdx.x;
#pragma unroll
  for (u32 i = 0; i < SUM_STEPS; i++) {
    const u64 at = first + i * SUM_THREADS;
    if (at < args.len) args.to[at] = __ldg(args.from + at);
  }
}
