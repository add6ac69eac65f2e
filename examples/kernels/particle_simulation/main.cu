// Melts a cubic lattice of edge x edge x edge soft spheres, and checks that energy is conserved.

#include <cmath>

#include "../harness.cuh"
#include "kernel.cu"

constexpr int THREADS = 128;
constexpr double SPACING = 1.1;
constexpr double REACH = 1.123;  // Just over 2^(1/6).
constexpr double DT = 0.002;
constexpr int STEPS = 200;

// Particle i's half of its pairs' energy, with no cells: it looks at every other.
double potential_of(int i, const std::vector<double>& positions, double box) {
  double potential = 0;
  for (int j = 0; j < int(positions.size() / 3); j++) {
    double r2 = 0;
    for (int axis = 0; axis < 3; axis++) {
      double way = positions[3 * j + axis] - positions[3 * i + axis];
      r2 += std::pow(way - box * std::rint(way / box), 2);
    }
    double r6 = r2 * r2 * r2;
    if (j != i && r6 < 2) potential += 4 * (1 / r6 - 1) / r6 + 1;
  }
  return potential / 2;
}

int blocks(int threads) { return (threads + THREADS - 1) / THREADS; }

std::vector<double> download(const double* array, int length) {
  std::vector<double> items(length);
  check(cudaMemcpy(items.data(), array, length * sizeof(double), cudaMemcpyDeviceToHost));
  return items;
}

void run(int edge) {
  int n = edge * edge * edge;
  double box = SPACING * edge;
  int cells = box / REACH, all_cells = cells * cells * cells;
  std::vector<double> lattice, speeds;
  for (int i = 0; i < n; i++) {
    for (int k : {i / edge / edge, i / edge % edge, i % edge}) lattice.push_back(SPACING * k);
  }
  for (double u : harness::uniform(3 * n, 1)) speeds.push_back(4 * u - 2);

  double *positions, *velocities, *forces, *potentials;
  int *first, *next;
  size_t bytes = 3 * n * sizeof(double);
  for (double** array : {&positions, &velocities, &forces}) check(cudaMalloc(array, bytes));
  check(cudaMalloc(&potentials, n * sizeof(double)));
  check(cudaMalloc(&first, all_cells * sizeof(int)));
  check(cudaMalloc(&next, n * sizeof(int)));
  check(cudaMemcpy(positions, lattice.data(), bytes, cudaMemcpyHostToDevice));
  check(cudaMemcpy(velocities, speeds.data(), bytes, cudaMemcpyHostToDevice));

  auto update_forces = [&] {
    clear_cells<<<blocks(all_cells), THREADS>>>(first, cells);
    fill_cells<<<blocks(n), THREADS>>>(positions, first, next, n, box, cells);
    sort_cells<<<blocks(all_cells), THREADS>>>(first, next, cells);
    find_forces<<<blocks(n), THREADS>>>(positions, first, next, forces, potentials, n, box, cells);
    check(cudaGetLastError());
  };
  auto step = [&] {
    kick<<<blocks(3 * n), THREADS>>>(velocities, forces, n, DT / 2);
    drift<<<blocks(3 * n), THREADS>>>(positions, velocities, n, box, DT);
    update_forces();
    kick<<<blocks(3 * n), THREADS>>>(velocities, forces, n, DT / 2);
    check(cudaGetLastError());
  };
  auto energy = [&] {
    double sum = 0;
    for (double v : download(velocities, 3 * n)) sum += v * v / 2;
    for (double potential : download(potentials, n)) sum += potential;
    return sum;
  };

  update_forces();
  double before = energy() / n;
  for (int i = 0; i < STEPS; i++) step();
  double after = energy() / n;

  bool conserved = std::abs(after - before) <= 1e-3 * before;
  if (!conserved) throw std::runtime_error("energy was not conserved");
  std::vector<double> answer = download(positions, 3 * n), found = download(potentials, n);
  for (int i = 0; i < n; i += (n + 15) / 16) {
    bool close = std::abs(found[i] - potential_of(i, answer, box)) <= 1e-9;
    if (!close) throw std::runtime_error("a potential differs from the host's");
  }
  std::printf("energy a particle %.5f, and %.5f after %d steps\n", before, after, STEPS);
  harness::report(answer, step);
  for (double* array : {positions, velocities, forces, potentials}) check(cudaFree(array));
  for (int* array : {first, next}) check(cudaFree(array));
}

int main(int argc, char** argv) { return harness::main(argc, argv, run, 4, 20, 500); }
