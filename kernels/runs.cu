// Counting the runs of two voxels or more in bordered volumes. A block takes one direction.

KERNEL count_runs(const int* __restrict__ table, const short* __restrict__ flat, int levels,
                  int longest, int64* counts) {
    __shared__ unsigned tally[TALLY_CELLS];
    const Volume volume(table);
    const Chunk chunk(volume.block, volume.size());
    const int direction = chunk.rest, stride = volume.stride(direction);
    const short* voxels = flat + volume.origin;
    int64* matrix = counts + ((int64)volume.number * DIRECTIONS + direction) * levels * longest;
    const int tallied = min(longest, TALLY_CELLS / levels);  // Longer runs are few.
    clear_tally(tally, levels * tallied);

    for (int index = chunk.first + threadIdx.x; index < chunk.stop; index += THREADS) {
        const int level = voxels[index];
        if (level == OUTSIDE || voxels[index - stride] == level) continue;
        int further = 0;
        while (voxels[index + (further + 1) * stride] == level) ++further;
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
