// Comparing each voxel of bordered volumes with its neighbours.

// Each volume has two matrices, by a number k of neighbours and by level. First, how many voxels
// have k of their own level. Second, of the voxels that have k at all, the sum of
// |k level - their levels' sum|; or for k = 0, how many they are.
KERNEL count_neighbourhoods(const int* __restrict__ table, const short* __restrict__ flat,
                            const int* __restrict__ directions, int direction_count, int levels,
                            int64* counts) {
    __shared__ unsigned shared[TALLY_CELLS];
    __shared__ int strides[DIRECTIONS];
    const Volume volume(table);
    const Chunk chunk(volume.block, volume.size());
    const short* voxels = flat + volume.origin;
    const int cells = 2 * NEIGHBOUR_COUNTS * levels;
    volume.share_strides(directions, direction_count, strides);
    const Tally tally(shared, TALLY_CELLS, counts + (int64)volume.number * cells, cells);
    for (int index = chunk.first + threadIdx.x; index < chunk.stop; index += THREADS) {
        const int level = voxels[index];
        if (level == OUTSIDE) continue;
        int alike = 0, present = 0, gap = 0;
#pragma unroll
        for (int neighbour = 0; neighbour < 2 * DIRECTIONS; ++neighbour) {
            if (neighbour / 2 >= direction_count) continue;
            const int stride = strides[neighbour / 2];
            const int other = voxels[neighbour % 2 ? index + stride : index - stride];
            alike += other == level;
            present += other != OUTSIDE;
            gap += other != OUTSIDE ? level - other : 0;
        }
        tally.add(alike * levels + level, 1);
        tally.add((NEIGHBOUR_COUNTS + present) * levels + level, present ? abs(gap) : 1);
    }
    tally.merge();
}
