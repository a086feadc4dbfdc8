// Counting levels, and pairs of levels.

KERNEL histogram(const int* __restrict__ table, const short* __restrict__ quantized, int levels,
                 int64* counts) {
    __shared__ unsigned tally[MAX_LEVELS];
    const Volume volume(table);
    const Chunk chunk(volume.block, volume.size());
    clear_tally(tally, levels);
    for (int index = chunk.first + threadIdx.x; index < chunk.stop; index += THREADS) {
        const int level = quantized[volume.origin + index];
        if (level != OUTSIDE) atomicAdd(tally + level, 1u);
    }
    merge_tally(tally, levels, counts + (int64)volume.number * levels);
}

// A block takes one chunk of the owned planes through up to `together` offsets, whose matrices
// share its TALLY_CELLS. With TALLY_CELLS 0, a matrix is too large and is counted where it lies.
KERNEL count_pairs(const int* __restrict__ table, const short* __restrict__ quantized, int owned,
                   const int* __restrict__ offsets, int offset_count, int together, int levels,
                   bool symmetric, int matrix_count, int64* counts) {
    __shared__ unsigned tally[TALLY_CELLS + 1];
    __shared__ int4 steps[MOST_TOGETHER];  // (dx, dy, dz, the stride that they make)
    const Volume volume(table);
    const int depth = volume.depth, height = volume.height, width = volume.width;
    int block = volume.block;
    const int first_offset = take_digit(block, pieces(offset_count, together)) * together;
    const int taken = min(together, offset_count - first_offset);
    const Chunk chunk(block, min(owned, depth) * height * width);
    const short* voxels = quantized + volume.origin;
    const int cells = levels * levels;
    int64* matrices = counts + ((int64)volume.number * matrix_count + first_offset) * cells;

    if (threadIdx.x < taken) {
        const int* offset = offsets + 3 * (first_offset + threadIdx.x);
        const int dz = offset[0], dy = offset[1], dx = offset[2];
        // A stride that wraps around is of an offset with no pair, and is never followed.
        steps[threadIdx.x] = make_int4(dx, dy, dz, ((unsigned)dz * height + dy) * width + dx);
    }
    clear_tally(tally, TALLY_CELLS ? taken * cells : 0);

    for (int index = chunk.first + threadIdx.x; index < chunk.stop; index += THREADS) {
        const int level = voxels[index];
        if (level == OUTSIDE) continue;
        int z = index;
        const int x = take_digit(z, width), y = take_digit(z, height);
#pragma unroll 4  // With a factor that is no power of two, NVRTC loses the loop's remainder.
        for (int n = 0; n < taken; ++n) {
            const int4 step = steps[n];
            const bool within = (unsigned)(x + step.x) < width &&
                                (unsigned)(y + step.y) < height && z + step.z < depth;
            const int other = within ? voxels[index + step.w] : OUTSIDE;
            if (other == OUTSIDE) continue;
            if (TALLY_CELLS) {
                atomicAdd(tally + n * cells + level * levels + other, 1u);
            } else {
                add_count(matrices + n * cells + level * levels + other, 1);
                if (symmetric) add_count(matrices + n * cells + other * levels + level, 1);
            }
        }
    }

    if (!TALLY_CELLS) return;
    __syncthreads();
    for (int cell = threadIdx.x; cell < taken * cells; cell += THREADS) {
        int n = cell;
        const int j = take_digit(n, levels), i = take_digit(n, levels);
        const unsigned mirror = symmetric ? tally[n * cells + j * levels + i] : 0;
        add_count(matrices + cell, tally[cell] + mirror);
    }
}
