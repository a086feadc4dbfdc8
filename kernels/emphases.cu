// The EmphasisSums and ToneSums of core/sums.py, a block for each matrix. A matrix has a row of
// levels for each size. A thread takes every THREADS-th level or row, so that empty ones at the
// end change no sum.

// A row's size is in `sizes`, where 0 marks an empty row, or else is its number from 1.
KERNEL emphasise(const int64* __restrict__ counts, int rows, int levels,
                 const int* __restrict__ sizes, double* __restrict__ sums) {
    __shared__ Partial partial;
    const int64* matrix = counts + (int64)blockIdx.x * rows * levels;
    const int* own_sizes = sizes ? sizes + (int64)blockIdx.x * rows : nullptr;
    const auto size_of = [&](int row) -> double { return sizes ? own_sizes[row] : row + 1; };

    double count = 0, sizes_sum = 0, size_squares = 0, taken = 0;
    FOR_OWN(row, rows) {
        if (!size_of(row)) continue;
        double in_row = 0;
        for (int level = 0; level < levels; ++level) in_row += matrix[row * levels + level];
        count += in_row, sizes_sum += in_row * size_of(row), size_squares += in_row * in_row;
        if (in_row) taken = row + 1;
    }
    count = block_sum(count, partial), size_squares = block_sum(size_squares, partial);
    const double mean_size = block_sum(sizes_sum, partial) / count;
    const int taken_rows = block_max(taken, partial);

    __shared__ double by_level[MAX_LEVELS];
    double means[8] = {}, levels_sum = 0, level_squares = 0;
    double level_variance = 0, size_variance = 0, entropy = 0, energy = 0;
    FOR_OWN(level, levels) {
        double all = 0, small = 0, large = 0;
        for (int row = 0; row < taken_rows; ++row) {
            const double cell = matrix[row * levels + level], size = size_of(row);
            if (!cell) continue;
            const double share = cell / count;
            all += cell, small += share / (size * size), large += share * (size * size);
            size_variance += share * (size - mean_size) * (size - mean_size);
            entropy -= share * log2(share), energy += share * share;
        }
        const double share = by_level[level] = all / count, square = (level + 1.0) * (level + 1);
        const double terms[] = {small,          large,          share / square, share * square,
                                small / square, small * square, large / square, large * square};
#pragma unroll
        for (int n = 0; n < 8; ++n) means[n] += terms[n];
        levels_sum += all * (level + 1), level_squares += all * all;
    }
    const double mean_level = block_sum(levels_sum, partial) / count;
    FOR_OWN(level, levels) {
        level_variance += by_level[level] * (level + 1 - mean_level) * (level + 1 - mean_level);
    }

    double* out = sums + (int64)blockIdx.x * EMPHASIS_SUMS;
    const bool first = threadIdx.x == 0;  // It alone adds what is a total already.
    write_sums(means, out, partial);
    write_sums({first * count, level_squares, first * size_squares, level_variance, size_variance,
                entropy, energy},
               out + 8, partial);
}

// From the two matrices of `count_neighbourhoods`.
KERNEL sum_tones(const int64* __restrict__ counts, int levels, double* __restrict__ sums) {
    __shared__ Partial partial;
    __shared__ double voxels_of[MAX_LEVELS], weighted[MAX_LEVELS];
    const int64* dependences = counts + (int64)blockIdx.x * 2 * NEIGHBOUR_COUNTS * levels;
    const int64* gaps = dependences + NEIGHBOUR_COUNTS * levels;
    double voxels = 0, taken = 0, difference = 0, weighted_difference = 0;
    FOR_OWN(i, levels) {
        double count = dependences[i] - gaps[i], own = 0;
        for (int k = 1; k < NEIGHBOUR_COUNTS; ++k)
            count += dependences[k * levels + i], own += (double)gaps[k * levels + i] / k;
        voxels += voxels_of[i] = count, taken += count > 0;
        difference += own, weighted_difference += weighted[i] = count * own;
    }
    __syncthreads();
    double contrast = 0, unevenness = 0, complexity = 0, strength = 0;
    FOR_OWN(i, levels) {
        for (int j = i + 1; j < levels && voxels_of[i]; ++j) {
            const double one = voxels_of[i], other = voxels_of[j], gap = j - i;
            if (!other) continue;
            contrast += one * other * gap * gap;
            unevenness += fabs((i + 1) * one - (j + 1) * other);
            complexity += gap * (weighted[i] + weighted[j]) / (one + other);
            strength += (one + other) * gap * gap;
        }
    }
    write_sums({voxels, taken, difference, weighted_difference, contrast, unevenness, complexity,
                strength},
               sums + (int64)blockIdx.x * TONE_SUMS, partial);
}
