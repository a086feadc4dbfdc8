// What preprocessing needs: where a mask lies, sums over volumes, and weighted sums along an axis.

// For each axis, a block writes the first index of its chunk that is in the mask, one past the
// last, and the sum of them all.
KERNEL mask_extents(const int* __restrict__ table, const bool* __restrict__ mask, int first_plane,
                    double* __restrict__ found) {
    __shared__ Partial partial;
    const Volume volume(table);
    const Chunk chunk(volume.block, volume.size());
    int starts[] = {NO_EXTENT, NO_EXTENT, NO_EXTENT}, stops[] = {0, 0, 0};
    int64 sums[] = {0, 0, 0};
    for (int index = chunk.first + threadIdx.x; index < chunk.stop; index += THREADS) {
        if (!mask[volume.origin + index]) continue;
        int z = index;
        const int x = take_digit(z, volume.width), y = take_digit(z, volume.height);
        const int places[] = {first_plane + z, y, x};
#pragma unroll
        for (int axis = 0; axis < 3; ++axis) {
            starts[axis] = min(starts[axis], places[axis]);
            stops[axis] = max(stops[axis], places[axis] + 1);
            sums[axis] += places[axis];
        }
    }
#pragma unroll
    for (int axis = 0; axis < 3; ++axis) {
        const double start = block_min(starts[axis], partial), stop = block_max(stops[axis], partial);
        const double sum = block_sum(sums[axis], partial);
        double* out = found + blockIdx.x * 9LL + 3 * axis;
        if (threadIdx.x == 0) out[0] = start, out[1] = stop, out[2] = sum;
    }
}

// Each block writes the sum of its chunk in each of `rows` arrays, which lie `length` apart.
KERNEL segment_sums(const int* __restrict__ table, const double* __restrict__ terms, int rows,
                    int length, double* __restrict__ sums) {
    __shared__ Partial partial;
    const Volume volume(table);
    const Chunk chunk(volume.block, volume.size());
    for (int row = 0; row < rows; ++row) {
        const double* own = terms + (int64)row * length + volume.origin;
        double sum = 0;
        for (int index = chunk.first + threadIdx.x; index < chunk.stop; index += THREADS)
            sum += own[index];
        sum = block_sum(sum, partial);
        if (threadIdx.x == 0) sums[(int64)blockIdx.x * rows + row] = sum;
    }
}

__device__ inline int within(int index, int side, bool reflects) {
    if (!reflects || side == 1 || (index >= 0 && index < side)) return clamp(index, side);
    return side - 1 - abs(abs(index) % (2 * side - 2) - side + 1);
}

// The table lists the results. A volume's own columns are where its source starts, that source's
// side along the axis, and its first place in `firsts`. `weights` has a row for each place, or
// with a `pitch` of 0 one for all.
KERNEL weighted_sums(const int* __restrict__ table, const double* __restrict__ voxels, int axis,
                     const int* __restrict__ firsts, const double* __restrict__ weights, int taps,
                     int pitch, bool reflects, double* __restrict__ sums) {
    const Volume volume(table);
    const Chunk chunk(volume.block, volume.size());
    const int side = volume.own[1], stride = volume.axis_stride(axis);
    for (int index = chunk.first + threadIdx.x; index < chunk.stop; index += THREADS) {
        int outer = index;
        const int inner = take_digit(outer, stride);
        const int place = volume.own[2] + take_digit(outer, volume.side(axis)), first = firsts[place];
        const double* line = voxels + volume.own[0] + (int64)outer * side * stride + inner;
        const double base = line[within(first + (taps - 1) / 2, side, reflects) * stride];
        double change = 0;
        for (int tap = 0; tap < taps; ++tap) {
            const double step = line[within(first + tap, side, reflects) * stride] - base;
            change = fma(step, weights[(int64)place * pitch + tap], change);
        }
        sums[volume.origin + index] = base + change;
    }
}
