// Multiplies two n x n matrices, tile by tile.

#include <cmath>

#include "../harness.cuh"
#include "kernel.cu"

void run(int n) {
  std::vector<float> a = harness::uniform(n * n, 1), b = harness::uniform(n * n, 2), c(n * n);
  size_t bytes = c.size() * sizeof(float);
  float *gpu_a, *gpu_b, *gpu_c;
  for (float** array : {&gpu_a, &gpu_b, &gpu_c}) check(cudaMalloc(array, bytes));
  check(cudaMemcpy(gpu_a, a.data(), bytes, cudaMemcpyHostToDevice));
  check(cudaMemcpy(gpu_b, b.data(), bytes, cudaMemcpyHostToDevice));

  int tiles = (n + TILE - 1) / TILE;
  auto launch = [&] {
    multiply<<<dim3(tiles, tiles), dim3(TILE, TILE)>>>(gpu_a, gpu_b, gpu_c, n);
    check(cudaGetLastError());
  };
  launch();
  check(cudaMemcpy(c.data(), gpu_c, bytes, cudaMemcpyDeviceToHost));

  // The whole product would take the host too long, so it checks up to 32 rows.
  for (int column = 0; column < n; column++) {
    for (int row = 0; row < n; row += (n + 31) / 32) {
      double expected = 0;
      for (int k = 0; k < n; k++) expected += double(a[row * n + k]) * b[k * n + column];
      bool close = std::abs(c[row * n + column] - expected) <= 1e-4 * expected;
      if (!close) throw std::runtime_error("the product differs from the host's");
    }
  }
  harness::report(c, launch);
  for (float* array : {gpu_a, gpu_b, gpu_c}) check(cudaFree(array));
}

int main(int argc, char** argv) { return harness::main(argc, argv, run, 1, 500, 16'384); }
