// A loop of kernels that repeating could upset. It prints a hash of their results.
//
//   hazards ROUNDS [MIB]     with MIB, an array that `stir` lies in takes all free memory but that
//
// Replay should repeat the kernels down to `in_turns`, and refuse the others.
#include <cooperative_groups.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

using Word = unsigned long long;

constexpr unsigned WORDS = 1 << 22, THREADS = 256, BLOCKS = WORDS / THREADS;

__device__ Word next(Word word) { return word * 6364136223846793005 + 1442695040888963407; }

__device__ unsigned own() { return blockIdx.x * blockDim.x + threadIdx.x; }

__device__ void take_time() {
  for (const long long start = clock64(); clock64() - start < 100000;) {
  }
}

// Works in place.
extern "C" __global__ void stir(Word* words) { words[own()] = next(words[own()] + own()); }

// Appends through a counter, in an order that varies. The list is just long enough.
extern "C" __global__ void append(const Word* words, Word* list, unsigned* count) {
  if (words[own()] >> 63) list[atomicAdd(count, 1)] = words[own()];
}

extern "C" __global__ void add_up(const Word* list, const unsigned* count, Word* sums) {
  if (own() < *count) atomicAdd(&sums[list[own()] >> 44], list[own()]);
}

// Draws random numbers from variables of the module, into memory that a constant points at.
__device__ Word states[WORDS];
__constant__ Word* drawn;
extern "C" __global__ void roll() {
  static Word calls;
  drawn[own()] ^= states[own()] = next(states[own()] + own());
  if (own() == 0) drawn[0] += ++calls;
}

// Finds its memory, which is from a pool, through a table.
extern "C" __global__ void follow(Word** table) { (*table)[own()] = next((*table)[own()]); }

// Its blocks wait for each other.
extern "C" __global__ void in_turns(Word* words) {
  const Word other = words[(own() + THREADS) % (gridDim.x * THREADS)];
  take_time();
  cooperative_groups::this_grid().sync();
  words[own()] = next(other);
}

extern "C" __global__ void count_on_host(Word* pinned) {
  take_time();
  *pinned = next(*pinned);
}

extern "C" __global__ void print(int round) {
  take_time();
  if (round % 1000 == 0) printf("round %d\n", round);
}

// Waits for `post`, which is launched later in another stream.
extern "C" __global__ void await_post(volatile int* flag, int round) {
  while (*flag <= round) {
  }
  take_time();
}

extern "C" __global__ void post(volatile int* flag, int round) { *flag = round + 1; }

namespace {

void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  fprintf(stderr, "CUDA: %s\n", cudaGetErrorString(status));
  exit(1);
}

template <class T>
T* zeros(size_t count) {
  T* memory;
  check(cudaMalloc(&memory, count * sizeof(T)));
  check(cudaMemset(memory, 0, count * sizeof(T)));
  return memory;
}

Word hash(const Word* words) {
  std::vector<Word> copy(WORDS);
  check(cudaMemcpy(copy.data(), words, WORDS * sizeof(Word), cudaMemcpyDeviceToHost));
  Word sum = 0;
  for (Word word : copy) sum = (sum ^ sum >> 31) * 0x9e3779b97f4a7c15 + word;
  return sum;
}

}  // namespace

int main(int count, char** arguments) {
  const int rounds = count > 1 ? atoi(arguments[1]) : 0;
  cudaStream_t first, second;
  check(cudaStreamCreateWithFlags(&first, cudaStreamNonBlocking));
  check(cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking));
  Word *list = zeros<Word>(WORDS), *sums = zeros<Word>(WORDS), *turns = zeros<Word>(WORDS);
  Word *rolls = zeros<Word>(WORDS), **table = zeros<Word*>(1), *pooled, *pinned;
  unsigned* appended = zeros<unsigned>(1);
  int* flag = zeros<int>(1);
  check(cudaMallocAsync(&pooled, WORDS * sizeof(Word), 0));
  check(cudaMemset(pooled, 0, WORDS * sizeof(Word)));
  check(cudaMemcpy(table, &pooled, sizeof pooled, cudaMemcpyHostToDevice));
  check(cudaMemcpyToSymbol(drawn, &rolls, sizeof rolls));
  check(cudaMallocHost(&pinned, sizeof(Word)));
  *pinned = 0;
  // A kernel is loaded at its first launch, which may wait for one that is running.
  post<<<1, 1>>>(flag, -1);
  print<<<1, 1>>>(1);

  size_t free, total;
  check(cudaMemGetInfo(&free, &total));
  const size_t size = count > 2 ? (free - (atol(arguments[2]) << 20)) / sizeof(Word) : WORDS;
  Word* words = zeros<Word>(size);
  // Some of the large array is unlike all the rest, so that saving it takes the host's memory too.
  const size_t distinct = size < (size_t{1} << 29) ? size : size_t{1} << 29;
  stir<<<distinct / THREADS, THREADS>>>(words);
  check(cudaDeviceSynchronize());

  for (int round = 0; round < rounds; round++) {
    stir<<<BLOCKS, THREADS, 0, first>>>(words);
    check(cudaMemsetAsync(appended, 0, sizeof(unsigned), first));
    append<<<BLOCKS, THREADS, 0, first>>>(words, list, appended);
    add_up<<<BLOCKS, THREADS, 0, first>>>(list, appended, sums);
    roll<<<BLOCKS, THREADS, 0, first>>>();
    follow<<<BLOCKS, THREADS, 0, first>>>(table);
    void* parameters[] = {&turns};
    check(cudaLaunchCooperativeKernel(in_turns, 32, THREADS, parameters, 0, first));
    count_on_host<<<1, 1, 0, first>>>(pinned);
    print<<<1, 1, 0, first>>>(round);
    await_post<<<1, 1, 0, first>>>(flag, round);
    post<<<1, 1, 0, second>>>(flag, round);
    check(cudaDeviceSynchronize());
  }
  for (const Word* results : {words, sums, rolls, pooled, turns}) printf("%llx ", hash(results));
  printf("%llx\n", *pinned);
}
