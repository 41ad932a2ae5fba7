// A block of TILE by ROWS threads moves one square tile through shared memory.
extern "C" __global__ void __launch_bounds__(TILE * ROWS)
    transpose(unsigned height, unsigned width, const float* __restrict__ from, float* __restrict__ to) {
    // With padding, a column lies in all banks.
    __shared__ float tile[TILE][TILE + PADDING];
    unsigned left = blockIdx.x * TILE, top = blockIdx.y * TILE;
    for (unsigned row = threadIdx.y; row < TILE; row += ROWS) {
        if (top + row < height && left + threadIdx.x < width) {
            tile[row][threadIdx.x] = from[size_t(top + row) * width + left + threadIdx.x];
        }
    }
    __syncthreads();
    for (unsigned row = threadIdx.y; row < TILE; row += ROWS) {
        if (left + row < width && top + threadIdx.x < height) {
            to[size_t(left + row) * height + top + threadIdx.x] = tile[threadIdx.x][row];
        }
    }
}
