// Kernels that use what the emulator provides, rightly and wrongly.
using u32 = unsigned;
using u64 = unsigned long long;

struct Args {
  u64* out;
};

#define KERNEL(name) extern "C" __global__ void name(Args args)

// Each thread writes a row of results.
constexpr u32 COLUMNS = 8;
#define ROW (args.out + (blockIdx.x * blockDim.x + threadIdx.x) * COLUMNS)

KERNEL(shuffles) {
  const u32 t = threadIdx.x;
  ROW[0] = __shfl_sync(~0u, t, 35);
  ROW[1] = __shfl_sync(~0u, u64(t) << 40, 1, 8);
  ROW[2] = __shfl_up_sync(~0u, t, 3, 16);
  ROW[3] = u64(__shfl_down_sync(~0u, double(t), 2, 4));
  ROW[4] = u64(__shfl_xor_sync(~0u, float(t), 5));
  ROW[5] = __shfl_xor_sync(~0u, t, 8, 8);
}

// Each group of 8 lanes goes round a loop a different number of times.
KERNEL(groups) {
  const u32 t = threadIdx.x, mask = 0xffu << (t & 24);
  for (u32 turn = 0; turn <= t / 8; turn++) ROW[0] += __shfl_xor_sync(mask, t, 1);
  ROW[1] = __ballot_sync(mask, t % 2);
  ROW[2] = __match_any_sync(~0u, u64(t % 4) << 32);
  ROW[3] = __any_sync(mask, t == 9);
  ROW[4] = __all_sync(mask, t != 9);
}

KERNEL(barriers) {
  __shared__ u32 sum, most;
  const u32 t = threadIdx.x;
  if (t == 50) sum = most = 0;
  __syncthreads();
  atomicAdd(&sum, t);
  atomicMax(&most, t + blockIdx.x);
  ROW[0] = __syncthreads_count(t % 3 == 0);
  ROW[1] = __syncthreads_or(t == 70);
  ROW[2] = __syncthreads_and(t != 70);
  ROW[3] = sum;
  ROW[4] = most;
}

KERNEL(early_exit) {
  if (threadIdx.x % 2 || threadIdx.x >= 64) return;
  ROW[0] = __ballot_sync(~0u, true);
  ROW[1] = __syncthreads_count(true);
}

KERNEL(read_fresh_shared) {
  extern __shared__ __align__(16) unsigned char shared_bytes[];
  __shared__ u32 word;
  ROW[0] = word;
  ROW[1] = shared_bytes[0];
  word = shared_bytes[0] = 0;
}

KERNEL(divergent) {
  if (threadIdx.x < 16) __syncthreads();
  ROW[0] = __shfl_sync(~0u, 1, 0);
}

KERNEL(overrun_shared) {
  extern __shared__ __align__(16) unsigned char shared_bytes[];
  shared_bytes[threadIdx.x] = 0;
}

KERNEL(overrun_buffer) { ROW[COLUMNS] = 0; }

KERNEL(wild_write) { *(u32*)(ROW[0] + 64) = 0; }

extern "C" __global__ void __launch_bounds__(2 * (16 + 16), 1) bounded(Args args) { ROW[0] = 1; }
