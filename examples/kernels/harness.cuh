// What the CUDA C++ programs share: the command line, the inputs, the digest and the clock.
#pragma once

#include <chrono>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <stdexcept>
#include <string>
#include <vector>

// Turns the runtime's error codes into exceptions.
inline void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

namespace harness {

inline bool timed;

// Calls `run` with each size on the command line, or else with the usual one.
inline int main(int argc, char** argv, void (*run)(int), int least, int usual, int most) try {
  timed = argc > 1 && std::strcmp(argv[1], "--timed") == 0;
  std::vector<std::string> words(argv + 1 + timed, argv + argc);
  if (words.empty()) words.push_back(std::to_string(usual));
  for (const std::string& word : words) {
    char* rest;
    long size = std::strtol(word.c_str(), &rest, 10);
    if (*rest || size < least || size > most) {
      throw std::runtime_error("a size is a whole number from " + std::to_string(least) + " to " +
                               std::to_string(most) + ", not " + word);
    }
    run(size);
  }
  return EXIT_SUCCESS;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return EXIT_FAILURE;
}

// `n` numbers from 0 up to 1, each a hash of its index.
inline std::vector<float> uniform(int n, uint32_t seed) {
  std::vector<float> numbers(n);
  for (int i = 0; i < n; i++) {
    uint32_t bits = (i + (seed << 28)) * 2654435761u;
    bits = (bits ^ (bits >> 15)) * 2246822519u;
    numbers[i] = float(bits >> 8) / (1 << 24);
  }
  return numbers;
}

// Prints the answer's digest. With --timed, times each number of passes that stdin asks for.
template <class T, class Launch>
void report(const std::vector<T>& answer, Launch launch) {
  uint64_t digest = 0;
  for (size_t i = 0; i < answer.size() * sizeof(T) / 4; i++) {
    uint32_t word;
    std::memcpy(&word, reinterpret_cast<const char*>(answer.data()) + 4 * i, 4);
    digest += word * (2 * i + 1);
  }
  std::printf("digest %016" PRIx64 "\n", digest);
  std::fflush(stdout);
  for (long passes; timed && std::scanf("%ld", &passes) == 1 && passes > 0;) {
    auto start = std::chrono::steady_clock::now();
    for (long pass = 0; pass < passes; pass++) launch();
    check(cudaDeviceSynchronize());
    std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    std::printf("seconds %.9f\n", elapsed.count());
    std::fflush(stdout);
  }
}

}  // namespace harness
