// Zones of one level in bordered volumes, and each voxel's depth in its region.
// A zone goes by its first voxel. Each round hangs every root under the least root beside it, and
// then follows the chains. Threads meet only in atomics, so no result depends on the schedule.

__device__ inline int64 own_number() { return (int64)blockIdx.x * THREADS + threadIdx.x; }

// A thread takes one line of an axis, there and back. The first axis, x, starts from 0 and 1.
KERNEL spread_depths(short* depths, int start, int lines, int side, int stride) {
    if (own_number() >= lines) return;
    int line = own_number();
    const int across = take_digit(line, stride);
    short* first = depths + start + line * side * stride + across;
    int depth = 0;
    for (int n = 0; n < side; ++n) {
        const int known = first[n * stride];
        first[n * stride] = depth = stride == 1 && known ? min(depth + 1, 0x7fff)
                                                         : min(depth + 1, known);
    }
    for (int n = side - 1; n >= 0; --n)
        first[n * stride] = depth = min(depth + 1, (int)first[n * stride]);
}

KERNEL join_zones(const short* __restrict__ flat, int size, const int* __restrict__ strides,
                  const unsigned short* __restrict__ links, const int* __restrict__ roots,
                  int* parents, int* unsettled) {
    const int64 voxel = own_number();
    const int level = voxel < size ? flat[voxel] : OUTSIDE;
    int alike = 0, joined = 0;
    if (level != OUTSIDE) {
#pragma unroll
        for (int bit = 0; bit < DIRECTIONS; ++bit)
            alike |= (flat[voxel - strides[bit]] == level) << bit;
    }
    for (int left = links[alike]; left; left &= left - 1) {
        const int one = roots[voxel], other = roots[voxel - strides[__ffs(left) - 1]];
        if (one == other) continue;
        atomicMin(parents + max(one, other), min(one, other));
        joined = 1;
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

KERNEL measure_zones(const short* __restrict__ flat, int size, const int* __restrict__ roots,
                     const short* __restrict__ depths, int* sizes, int* least) {
    const int64 voxel = own_number();
    if (voxel >= size || flat[voxel] == OUTSIDE) return;
    atomicAdd(sizes + roots[voxel], 1);
    if (depths) atomicMin(least + roots[voxel], (int)depths[voxel]);
}
