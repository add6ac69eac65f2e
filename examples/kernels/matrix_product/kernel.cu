constexpr int TILE = 16;

// Writes the product of the n x n matrices a and b to c, all stored row by row. A block makes one
// tile of c, and a thread one item of it.
extern "C" __global__ void multiply(const float* a, const float* b, float* c, int n) {
  __shared__ float a_tile[TILE][TILE], b_tile[TILE][TILE];
  int x = threadIdx.x, y = threadIdx.y;
  int row = blockIdx.y * TILE + y, column = blockIdx.x * TILE + x;

  float sum = 0;
  for (int start = 0; start < n; start += TILE) {
    // Each thread fetches one item of each tile, which TILE threads then read. Past the edge is 0.
    a_tile[y][x] = row < n && start + x < n ? a[row * n + start + x] : 0;
    b_tile[y][x] = start + y < n && column < n ? b[(start + y) * n + column] : 0;
    __syncthreads();
    for (int k = 0; k < TILE; k++) sum += a_tile[y][k] * b_tile[k][x];
    __syncthreads();
  }
  if (row < n && column < n) c[row * n + column] = sum;
}
