// Zones of one level in bordered volumes, and each voxel's depth in its region.
// A zone goes by its first voxel. Each round hangs every root under the least root beside it, and
// then follows the chains. Threads meet only in atomics, so no result depends on the schedule.

constexpr int DEEPEST = 0x7ffe;

__device__ inline int64 own_number() { return (int64)blockIdx.x * THREADS + threadIdx.x; }

// A thread takes one line of an axis, there and back. The first axis starts from 0 and 1.
KERNEL spread_depths(const int* __restrict__ table, int axis, bool is_first, short* depths) {
    const Volume volume(table);
    const int side = volume.side(axis), stride = volume.axis_stride(axis);
    int line = volume.block * THREADS + threadIdx.x;
    if (line >= volume.size() / side) return;
    const int across = take_digit(line, stride);
    short* first = depths + volume.origin + line * side * stride + across;
    int depth = 0;
    for (int n = 0; n < side; ++n) {
        const int known = first[n * stride];
        first[n * stride] = depth = min(depth + 1, is_first && known ? DEEPEST : known);
    }
    for (int n = side - 1; n >= 0; --n)
        first[n * stride] = depth = min(depth + 1, (int)first[n * stride]);
}

KERNEL join_zones(const int* __restrict__ table, const short* __restrict__ flat,
                  const int* __restrict__ directions, int direction_count,
                  const unsigned short* __restrict__ links, const int* __restrict__ roots,
                  int* parents, int* unsettled) {
    __shared__ int strides[DIRECTIONS];
    const Volume volume(table);
    volume.share_strides(directions, direction_count, strides);
    const Chunk chunk(volume.block, volume.size());
    int joined = 0;
    for (int index = chunk.first + threadIdx.x; index < chunk.stop; index += THREADS) {
        const int64 voxel = volume.origin + index;
        const int level = flat[voxel];
        if (level == OUTSIDE) continue;
        int alike = 0;
#pragma unroll
        for (int bit = 0; bit < DIRECTIONS; ++bit)
            if (bit < direction_count) alike |= (flat[voxel - strides[bit]] == level) << bit;
        for (int left = links[alike]; left; left &= left - 1) {
            const int one = roots[voxel], other = roots[voxel - strides[__ffs(left) - 1]];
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

// At each zone's root: its size, and by how much its least depth is below DEEPEST + 1.
KERNEL measure_zones(const int* __restrict__ table, const short* __restrict__ flat,
                     const int* __restrict__ roots, const short* __restrict__ depths, int* sizes,
                     int* shallowness) {
    const Volume volume(table);
    const Chunk chunk(volume.block, volume.size());
    for (int index = chunk.first + threadIdx.x; index < chunk.stop; index += THREADS) {
        const int64 voxel = volume.origin + index;
        if (flat[voxel] == OUTSIDE) continue;
        atomicAdd(sizes + roots[voxel], 1);
        if (depths) atomicMax(shallowness + roots[voxel], DEEPEST + 1 - depths[voxel]);
    }
}

// Marks each size that occurs, so many places into its volume. Their running sum gives their ranks.
KERNEL mark_sizes(const int* __restrict__ table, const int* __restrict__ sizes, int* marks) {
    const Volume volume(table);
    const Chunk chunk(volume.block, volume.size());
    for (int index = chunk.first + threadIdx.x; index < chunk.stop; index += THREADS)
        if (const int size = sizes[volume.origin + index]) atomicMax(marks + volume.origin + size, 1);
}

// Each volume has a matrix by the rank of a zone's size, and one by its depth. `extents` gets the
// size or depth of each of their rows.
KERNEL count_zones(const int* __restrict__ table, const short* __restrict__ flat,
                   const int* __restrict__ sizes, const int* __restrict__ shallowness,
                   const int* __restrict__ ranks, int rows, int levels, int64* counts, int* extents) {
    const Volume volume(table);
    const Chunk chunk(volume.block, volume.size());
    for (int index = chunk.first + threadIdx.x; index < chunk.stop; index += THREADS) {
        const int64 voxel = volume.origin + index;
        if (!sizes[voxel]) continue;
        const auto count = [&](int matrix, int row, int extent) {
            const int64 place = (2LL * volume.number + matrix) * rows + row;
            add_count(counts + place * levels + flat[voxel], 1);
            atomicMax(extents + place, extent);
        };
        count(0, ranks[volume.origin + sizes[voxel]] - ranks[volume.origin] - 1, sizes[voxel]);
        const int depth = DEEPEST + 1 - shallowness[voxel];
        if (shallowness[voxel]) count(1, depth - 1, depth);
    }
}
