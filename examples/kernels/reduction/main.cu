// Adds up n items, in two launches.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "../harness.cuh"
#include "kernel.cu"

constexpr int MOST_BLOCKS = 1024;

void run(int n) {
  std::vector<float> items = harness::uniform(n, 1), total(1);
  int blocks = std::min((n + THREADS - 1) / THREADS, MOST_BLOCKS);
  float *gpu_items, *gpu_sums, *gpu_total;
  check(cudaMalloc(&gpu_items, n * sizeof(float)));
  check(cudaMalloc(&gpu_sums, blocks * sizeof(float)));
  check(cudaMalloc(&gpu_total, sizeof(float)));
  check(cudaMemcpy(gpu_items, items.data(), n * sizeof(float), cudaMemcpyHostToDevice));

  auto launch = [&] {
    add_up<<<blocks, THREADS>>>(gpu_items, gpu_sums, n);
    add_up<<<1, THREADS>>>(gpu_sums, gpu_total, blocks);
    check(cudaGetLastError());
  };
  launch();
  check(cudaMemcpy(total.data(), gpu_total, sizeof(float), cudaMemcpyDeviceToHost));

  double expected = std::accumulate(items.begin(), items.end(), 0.0);
  bool close = std::abs(total[0] - expected) <= 1e-5 * expected;
  if (!close) throw std::runtime_error("the total differs from the host's");
  std::printf("total %.2f\n", total[0]);
  harness::report(total, launch);
  for (float* array : {gpu_items, gpu_sums, gpu_total}) check(cudaFree(array));
}

int main(int argc, char** argv) {
  return harness::main(argc, argv, run, 1, 1'000'000, 1'000'000'000);
}
