// Soft spheres of unit mass in a periodic box. A pair closer than 2^(1/6) repels, with the
// Lennard-Jones potential shifted to 0 there: 4 (r^-12 - r^-6) + 1.
//
// A step of velocity Verlet is kick, drift, new forces, kick. To find the forces, the box is cut
// into `cells` cells along each edge: at least 3, and no narrower than that reach. A cell lists its
// particles, from first[cell] through next[particle], so a particle looks at only 27 cells.
//
// Positions, velocities and forces hold x, y and z for each of the n particles in turn.

constexpr int END = -1;

__device__ int thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

// The cell of a position, or the one that is dx, dy and dz cells from it.
__device__ int cell_of(const double* position, double box, int cells, int dx, int dy, int dz) {
  int offsets[] = {dx, dy, dz}, cell = 0;
  for (int axis = 0; axis < 3; axis++) {
    cell = cell * cells + (int(position[axis] / box * cells) + offsets[axis] + cells) % cells;
  }
  return cell;
}

// Changes the velocities by the forces over a time dt. A thread has one coordinate.
extern "C" __global__ void kick(double* velocities, const double* forces, int n, double dt) {
  int i = thread_index();
  if (i < 3 * n) velocities[i] += dt * forces[i];
}

// Moves the particles over a time dt, and back into the box. A thread has one coordinate.
extern "C" __global__ void drift(double* positions, const double* velocities, int n, double box,
                                 double dt) {
  int i = thread_index();
  if (i >= 3 * n) return;
  double moved = positions[i] + dt * velocities[i];
  positions[i] = moved - box * floor(moved / box);
}

// Empties the lists. A thread has one cell.
extern "C" __global__ void clear_cells(int* first, int cells) {
  int cell = thread_index();
  if (cell < cells * cells * cells) first[cell] = END;
}

// Puts each particle at the head of its cell's list. A thread has one particle.
extern "C" __global__ void fill_cells(const double* positions, int* first, int* next, int n,
                                      double box, int cells) {
  int i = thread_index();
  if (i < n) next[i] = atomicExch(&first[cell_of(&positions[3 * i], box, cells, 0, 0, 0)], i);
}

// Sorts each list by insertion. The atomics' timing chose its order, which would change how the
// sums of forces round from run to run. A thread has one cell.
extern "C" __global__ void sort_cells(int* first, int* next, int cells) {
  int cell = thread_index();
  if (cell >= cells * cells * cells) return;
  int unsorted = first[cell];
  first[cell] = END;
  while (unsorted != END) {
    int i = unsorted, *link = &first[cell];
    unsorted = next[i];
    while (*link != END && *link < i) link = &next[*link];
    next[i] = *link;
    *link = i;
  }
}

// Writes the force on each particle, and its half of its pairs' potential energy. A thread has one
// particle.
extern "C" __global__ void find_forces(const double* positions, const int* first, const int* next,
                                       double* forces, double* potentials, int n, double box,
                                       int cells) {
  int i = thread_index();
  if (i >= n) return;
  double force[3] = {}, potential = 0;
  for (int near = 0; near < 27; near++) {
    int dx = near / 9 - 1, dy = near / 3 % 3 - 1, dz = near % 3 - 1;
    int cell = cell_of(&positions[3 * i], box, cells, dx, dy, dz);
    for (int j = first[cell]; j != END; j = next[j]) {
      // The way from the nearest periodic image of j.
      double way[3], r2 = 0;
      for (int axis = 0; axis < 3; axis++) {
        way[axis] = positions[3 * i + axis] - positions[3 * j + axis];
        way[axis] -= box * rint(way[axis] / box);
        r2 += way[axis] * way[axis];
      }
      double r6 = r2 * r2 * r2;
      if (j == i || r6 >= 2) continue;
      double push = 24 * (2 / r6 - 1) / (r6 * r2);
      for (int axis = 0; axis < 3; axis++) force[axis] += push * way[axis];
      potential += 4 * (1 / r6 - 1) / r6 + 1;
    }
  }
  for (int axis = 0; axis < 3; axis++) forces[3 * i + axis] = force[axis];
  potentials[i] = potential / 2;
}
