constexpr int THREADS = 256;

// Writes the sum of each block's share of the items. A second launch, of one block, adds those up.
// There are no atomics, so the grid alone fixes the order of the additions, and with it the result.
extern "C" __global__ void add_up(const float* items, float* sums, int n) {
  __shared__ float partial[THREADS];
  int own = threadIdx.x;

  // Neighbouring threads read neighbouring items, and stride by the whole grid.
  float sum = 0;
  for (int i = blockIdx.x * THREADS + own; i < n; i += gridDim.x * THREADS) sum += items[i];
  partial[own] = sum;

  // Fold the upper half onto the lower, until one sum is left.
  for (int half = THREADS / 2; half > 0; half /= 2) {
    __syncthreads();
    if (own < half) partial[own] += partial[own + half];
  }
  if (own == 0) sums[blockIdx.x] = partial[0];
}
