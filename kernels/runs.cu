// Counting the runs of two voxels or more in bordered volumes. A block takes one direction.

KERNEL count_runs(const short* __restrict__ flat, int start, int size, int length,
                  const int* __restrict__ strides, int levels, int longest, int64* counts) {
    __shared__ unsigned tally[TALLY_CELLS];
    int block = blockIdx.x;
    const int direction = take_digit(block, DIRECTIONS), stride = strides[direction];
    const Chunk chunk(block, length);
    const short* volume = flat + start + (int64)chunk.item * size;
    int64* matrix = counts + ((int64)chunk.item * DIRECTIONS + direction) * levels * longest;
    const int tallied = min(longest, TALLY_CELLS / levels);  // Longer runs are few.
    clear_tally(tally, levels * tallied);

    for (int index = chunk.first + threadIdx.x; index < chunk.stop; index += THREADS) {
        const int level = volume[index];
        if (level == OUTSIDE || volume[index - stride] == level) continue;
        int further = 0;
        while (volume[index + (further + 1) * stride] == level) ++further;
        if (further >= tallied) {
            add_count(matrix + (int64)level * longest + further, 1);
        } else if (further) {
            atomicAdd(tally + level * tallied + further, 1u);
        }
    }

    __syncthreads();
    for (int cell = threadIdx.x; cell < levels * tallied; cell += THREADS)
        add_count(matrix + (int64)(cell / tallied) * longest + cell % tallied, tally[cell]);
}
