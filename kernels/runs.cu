// Counting the runs of each length and level in bordered volumes. A block takes one direction.
// Each volume has one more matrix than directions, for their merger.

KERNEL count_runs(const int* __restrict__ table, const short* __restrict__ flat,
                  const int* __restrict__ directions, int direction_count, int levels, int longest,
                  int64* counts) {
    __shared__ unsigned shared[TALLY_CELLS];
    const Volume volume(table);
    const Chunk chunk(volume.block, volume.size());
    const int direction = chunk.rest, stride = volume.stride(directions + 3 * direction);
    const short* voxels = flat + volume.origin;
    const int64 matrix = (int64)volume.number * (direction_count + 1) + direction;
    const Tally tally(shared, TALLY_CELLS, counts + matrix * longest * levels, longest * levels);
    for (int index = chunk.first + threadIdx.x; index < chunk.stop; index += THREADS) {
        const int level = voxels[index];
        if (level == OUTSIDE || voxels[index - stride] == level) continue;
        int further = 0;
        while (voxels[index + (further + 1) * stride] == level) ++further;
        tally.add(further * levels + level, 1);
    }
    tally.merge();
}
