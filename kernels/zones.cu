// Zones of one level in bordered volumes, and each voxel's depth in its region.
// A zone goes by its first voxel. Each round hangs every root under the least root beside it, and
// then follows the chains. Threads meet only in atomics, so no result depends on the schedule.

__device__ inline int64 own_number() { return (int64)blockIdx.x * THREADS + threadIdx.x; }

// A thread takes one line of an axis, there and back. The first axis, x, starts from 0 and 1.
KERNEL spread_depths(const int* __restrict__ table, int axis, short* depths) {
    const Volume volume(table);
    const int side = volume.side(axis), stride = volume.axis_stride(axis);
    int line = volume.block * THREADS + threadIdx.x;
    if (line >= volume.size() / side) return;
    const int across = take_digit(line, stride);
    short* first = depths + volume.origin + line * side * stride + across;
    int depth = 0;
    for (int n = 0; n < side; ++n) {
        const int known = first[n * stride];
        first[n * stride] = depth = stride == 1 && known ? min(depth + 1, 0x7fff)
                                                         : min(depth + 1, known);
    }
    for (int n = side - 1; n >= 0; --n)
        first[n * stride] = depth = min(depth + 1, (int)first[n * stride]);
}

KERNEL join_zones(const int* __restrict__ table, const short* __restrict__ flat,
                  const unsigned short* __restrict__ links, const int* __restrict__ roots,
                  int* parents, int* unsettled) {
    const Volume volume(table);
    const Chunk chunk(volume.block, volume.size());
    int joined = 0;
    for (int index = chunk.first + threadIdx.x; index < chunk.stop; index += THREADS) {
        const int64 voxel = volume.origin + index;
        const int level = flat[voxel];
        if (level == OUTSIDE) continue;
        int alike = 0;
#pragma unroll
        for (int bit = 0; bit < DIRECTIONS; ++bit)
            alike |= (flat[voxel - volume.stride(bit)] == level) << bit;
        for (int left = links[alike]; left; left &= left - 1) {
            const int one = roots[voxel], other = roots[voxel - volume.stride(__ffs(left) - 1)];
            if (one == other) continue;
            atomicMin(parents + max(one, other), min(one, other));
            joined = 1;
        }
    }
    for (int gap = WARP / 2; gap > 0; gap /= 2) joined |= __shfl_xor_sync(ALL_LANES, joined, gap);
    if (joined && threadIdx.x % WARP == 0) atomicAdd(unsettled, 1);
}

// Takes each voxel up to JUMP steps towards its root, so a few launches settle any chain.
KERNEL find_roots(const int* __restrict__ parents, int size, int* __restrict__ roots) {
    if (own_number() >= size) return;
    int root = own_number();
    for (int step = 0; step < JUMP && parents[root] != root; ++step) root = parents[root];
    roots[own_number()] = root;
}

// At each zone's root: its size, its least depth, and its row, which is volume * levels + level.
KERNEL measure_zones(const int* __restrict__ table, const short* __restrict__ flat,
                     const int* __restrict__ roots, const short* __restrict__ depths, int levels,
                     int* sizes, int* least, int* __restrict__ rows) {
    const Volume volume(table);
    const Chunk chunk(volume.block, volume.size());
    for (int index = chunk.first + threadIdx.x; index < chunk.stop; index += THREADS) {
        const int64 voxel = volume.origin + index;
        if (flat[voxel] == OUTSIDE) continue;
        atomicAdd(sizes + roots[voxel], 1);
        if (depths) atomicMin(least + roots[voxel], (int)depths[voxel]);
        if (roots[voxel] == voxel) rows[voxel] = volume.number * levels + flat[voxel];
    }
}
