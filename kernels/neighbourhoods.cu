// Comparing each voxel of bordered volumes with its 26 neighbours.

KERNEL count_neighbourhoods(const int* __restrict__ table, const short* __restrict__ flat,
                            int levels, int64* counts) {
    __shared__ unsigned tally[TALLY_CELLS];
    const Volume volume(table);
    const Chunk chunk(volume.block, volume.size());
    const short* voxels = flat + volume.origin;
    const int cells = levels * 2 * NEIGHBOUR_COUNTS, tallied = min(cells, TALLY_CELLS);
    int64* totals = counts + (int64)volume.number * cells;
    clear_tally(tally, tallied);

    const auto add = [&](int cell, unsigned amount) {
        if (cell < tallied) {
            atomicAdd(tally + cell, amount);
        } else {
            add_count(totals + cell, amount);
        }
    };
    for (int index = chunk.first + threadIdx.x; index < chunk.stop; index += THREADS) {
        const int level = voxels[index];
        if (level == OUTSIDE) continue;
        int alike = 0, present = 0, gap = 0;
#pragma unroll
        for (int neighbour = 0; neighbour < 2 * DIRECTIONS; ++neighbour) {
            const int stride = volume.stride(neighbour / 2);
            const int other = voxels[neighbour % 2 ? index + stride : index - stride];
            alike += other == level;
            present += other != OUTSIDE;
            gap += other != OUTSIDE ? level - other : 0;
        }
        add(2 * level * NEIGHBOUR_COUNTS + alike, 1);
        add((2 * level + 1) * NEIGHBOUR_COUNTS + present, present ? abs(gap) : 1);
    }
    merge_tally(tally, tallied, totals);
}
