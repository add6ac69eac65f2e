// Known loads for a GPU. On an H100 a launch of the four main kernels takes some hundreds of
// microseconds, and none of them is meant to reach the power limit.
//
//   alone KERNEL SECONDS   one kernel, back to back; prints the Unix times of its start and end
//   bursts SEED SECONDS    the four in random bursts of 3 to 150 ms; prints the number of launches
//   steady SECONDS         the four in turn
//   launches               prints the microseconds a launch of three loops, and of two in a range
//   product TILE           matrix products, in tiles of 8, 16 or 32
#include <nvtx3/nvToolsExt.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <string>

constexpr int KERNELS = 4, THREADS = 256, SIDE = 4096;
constexpr size_t WORDS = size_t{1} << 27;

__device__ unsigned scramble(unsigned value) {
  value = (value ^ value >> 16) * 2654435761u;
  return value ^ value >> 15;
}

__device__ size_t thread_number() { return size_t{blockIdx.x} * blockDim.x + threadIdx.x; }

// Power depends on how many bits flip, so the data is random: floats in [0, 1).
extern "C" __global__ void fill_words(float* words) {
  words[thread_number()] = scramble(thread_number()) * 0x1p-32f;
}

// Eight chains of x = x * x - 1.9, which is chaotic and stays bounded.
extern "C" __global__ void multiply_add(const float* in, float* out) {
  float chains[8], sum = 0;
  for (int chain = 0; chain < 8; chain++) chains[chain] = in[thread_number() * 8 + chain];
  for (int step = 0; step < 4096; step++) {
    for (float& x : chains) x = fmaf(x, x, -1.9f);
  }
  for (float x : chains) sum += x;
  out[thread_number()] = sum;
}

extern "C" __global__ void copy_words(const float4* in, float4* out) {
  out[thread_number()] = in[thread_number()];
}

// A chain of look-ups in shared memory, in which each lane keeps to its own bank.
extern "C" __global__ void mix_shared(float* out) {
  __shared__ unsigned table[32 * 32];
  for (int place = threadIdx.x; place < 32 * 32; place += THREADS)
    table[place] = scramble(place + 1);
  __syncthreads();
  unsigned state = scramble(thread_number());
  for (int step = 0; step < 6000; step++) {
    state = state * 1664525u + table[(state >> 27) * 32 + threadIdx.x % 32];
  }
  out[thread_number()] = state;
}

extern "C" __global__ void spin(long long cycles) {
  const long long start = clock64();
  while (clock64() - start < cycles) {
  }
}

extern "C" __global__ void nothing() {}

// A block works out one tile of c = a * b. Larger tiles read each operand less often.
template <int TILE>
__global__ void __launch_bounds__(TILE* TILE) product(const float* a, const float* b, float* c) {
  __shared__ float left[TILE][TILE], right[TILE][TILE];
  const int x = threadIdx.x, y = threadIdx.y;
  const int column = blockIdx.x * TILE + x, row = blockIdx.y * TILE + y;
  float sum = 0;
  for (int start = 0; start < SIDE; start += TILE) {
    left[y][x] = a[row * SIDE + start + x];
    right[y][x] = b[(start + y) * SIDE + column];
    __syncthreads();
    for (int k = 0; k < TILE; k++) sum += left[y][k] * right[k][x];
    __syncthreads();
  }
  c[row * SIDE + column] = sum;
}

namespace {

float *in, *out;
int blocks;
long launches;

void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  fprintf(stderr, "CUDA: %s\n", cudaGetErrorString(status));
  exit(1);
}

double now() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

// The seconds that `work` takes, over `count` calls that are queued back to back.
template <class Work>
double repeat(long count, Work work) {
  const double start = now();
  for (long call = 0; call < count; call++) work();
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  return (now() - start) / count;
}

// As `repeat`, after a call that loads the kernels.
template <class Work>
double timed(long count, Work work) {
  repeat(1, work);
  return repeat(count, work);
}

void launch(int kernel) {
  launches++;
  if (kernel == 0) multiply_add<<<blocks, THREADS>>>(in, out);
  if (kernel == 1) copy_words<<<WORDS / 4 / THREADS, THREADS>>>((float4*)in, (float4*)out);
  if (kernel == 2) mix_shared<<<blocks, THREADS>>>(out);
  if (kernel == 3) spin<<<1, 32>>>(600000);
}

void alone(int kernel, double seconds) {
  auto work = [=] { launch(kernel); };
  const long count = seconds / timed(20, work);
  const double start = now();
  repeat(count, work);
  printf("%.6f %.6f\n", start, now());
}

void bursts(int seed, double seconds) {
  double each[KERNELS];
  for (int kernel = 0; kernel < KERNELS; kernel++)
    each[kernel] = timed(10, [=] { launch(kernel); });
  std::mt19937 random(seed);
  std::uniform_real_distribution<double> length(0.003, 0.150);
  int kernel = random() % KERNELS;
  for (const double end = now() + seconds; now() < end;) {
    // Never the same twice, which would make one longer burst.
    kernel = (kernel + 1 + random() % (KERNELS - 1)) % KERNELS;
    repeat(1 + length(random) / each[kernel], [=] { launch(kernel); });
  }
  printf("%ld\n", launches);
}

void steady(double seconds) {
  auto turn = [] {
    for (int kernel = 0; kernel < KERNELS; kernel++) launch(kernel);
  };
  repeat(seconds / timed(3, turn), turn);
}

// Launches alone; then about 50 us apart, because of the host's work and because of the GPU's.
void time_launches() {
  int kilohertz;
  check(cudaDeviceGetAttribute(&kilohertz, cudaDevAttrClockRate, 0));
  auto empty = [] { nothing<<<1, 1>>>(); };
  auto host_busy = [=] {
    empty();
    for (const double end = now() + 46e-6; now() < end;) {
    }
  };
  auto gpu_busy = [=] { spin<<<1, 32>>>(48e-3 * kilohertz); };
  repeat(10000, empty);
  printf("%f ", 1e6 * timed(100000, empty));
  printf("%f ", 1e6 * timed(10000, host_busy));
  printf("%f ", 1e6 * timed(10000, gpu_busy));
  nvtxRangePushA("phase");
  printf("%f ", 1e6 * timed(100000, empty));
  printf("%f\n", 1e6 * timed(10000, host_busy));
  nvtxRangePop();
}

template <int TILE>
void products() {
  const dim3 grid(SIDE / TILE, SIDE / TILE), block(TILE, TILE);
  repeat(40, [=] { product<TILE><<<grid, block>>>(in, in + SIDE * SIDE, out); });
}

}  // namespace

int main(int count, char** words) {
  int processors;
  check(cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, 0));
  blocks = 8 * processors;
  check(cudaMalloc(&in, WORDS * sizeof(float)));
  check(cudaMalloc(&out, WORDS * sizeof(float)));
  repeat(1, [] { fill_words<<<WORDS / THREADS, THREADS>>>(in); });

  const std::string mode = count > 1 ? words[1] : "";
  const double first = count > 2 ? atof(words[2]) : 0, second = count > 3 ? atof(words[3]) : 0;
  if (mode == "alone") {
    alone(first, second);
  } else if (mode == "bursts") {
    bursts(first, second);
  } else if (mode == "steady") {
    steady(first);
  } else if (mode == "launches") {
    time_launches();
  } else if (mode == "product" && (first == 8 || first == 16 || first == 32)) {
    first == 8 ? products<8>() : first == 16 ? products<16>() : products<32>();
  } else {
    fprintf(stderr, "the top of kernels.cu lists the arguments\n");
    return 2;
  }
}
