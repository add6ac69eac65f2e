// Adds two vectors of n items.

#include "../harness.cuh"
#include "kernel.cu"

constexpr int THREADS = 256;

void run(int n) {
  std::vector<float> a = harness::uniform(n, 1), b = harness::uniform(n, 2), c(n);
  size_t bytes = n * sizeof(float);
  float *gpu_a, *gpu_b, *gpu_c;
  for (float** array : {&gpu_a, &gpu_b, &gpu_c}) check(cudaMalloc(array, bytes));
  check(cudaMemcpy(gpu_a, a.data(), bytes, cudaMemcpyHostToDevice));
  check(cudaMemcpy(gpu_b, b.data(), bytes, cudaMemcpyHostToDevice));

  int blocks = (n + THREADS - 1) / THREADS;
  auto launch = [&] {
    add<<<blocks, THREADS>>>(gpu_a, gpu_b, gpu_c, n);
    check(cudaGetLastError());
  };
  launch();
  check(cudaMemcpy(c.data(), gpu_c, bytes, cudaMemcpyDeviceToHost));

  for (int i = 0; i < n; i++) {
    if (c[i] != a[i] + b[i]) throw std::runtime_error("the sums differ from the host's");
  }
  harness::report(c, launch);
  for (float* array : {gpu_a, gpu_b, gpu_c}) check(cudaFree(array));
}

int main(int argc, char** argv) {
  return harness::main(argc, argv, run, 1, 1'000'000, 1'000'000'000);
}
