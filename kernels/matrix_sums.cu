// The MatrixSums of core/sums.py, a block for each matrix of COUNT.
// A thread takes every THREADS-th row, column or diagonal, so that empty levels at the top
// change no sum.

struct Moments {
    double mean, variance, entropy;
    int taken;
};

// Of a distribution over 0, 1, ... A thread reads only the shares that FOR_OWN gives it.
__device__ Moments moments(const double* shares, int size, Partial& partial) {
    double mean = 0, variance = 0, entropy = 0;
    int taken = 0;
    FOR_OWN(value, size) mean += value * shares[value];
    mean = block_sum(mean, partial);
    FOR_OWN(value, size) {
        if (shares[value] == 0) continue;
        variance += (value - mean) * (value - mean) * shares[value];
        entropy -= shares[value] * log2(shares[value]);
        ++taken;
    }
    taken = block_sum(taken, partial);
    return {mean, block_sum(variance, partial), block_sum(taken > 1 ? entropy : 0, partial), taken};
}

// Of the cells in column `first` + `slope` i of each row i. Neighbouring threads read together.
__device__ inline double line_sum(const COUNT* matrix, int levels, int first, int slope) {
    COUNT sum = 0;
    for (int i = 0; i < levels; ++i)
        if (const unsigned j = first + slope * i; j < levels) sum += matrix[i * levels + j];
    return sum;
}

__device__ inline double line_dot(const COUNT* first, int length, int stride, const double* with) {
    double sum = 0;
    for (int n = 0; n < length; ++n) sum += first[n * stride] * with[n];
    return sum;
}

// Whether a tridiagonal matrix has an eigenvalue above `bound`; `off_diagonal` holds squares.
__device__ bool exceeds(double bound, const double* diagonal, const double* off_diagonal, int size) {
    double pivot = bound - diagonal[0];
    for (int k = 1; k < size && pivot > 0; ++k) pivot = bound - diagonal[k] - off_diagonal[k - 1] / pivot;
    return pivot <= 0;
}

// Each thread tries one cut of what is left of [0, 1].
__device__ double largest_eigenvalue(const double* diagonal, const double* off_diagonal, int size,
                                     Partial& partial) {
    double low = 0, span = 1;
    while (span > LANCZOS_TOLERANCE / 4 * sqrt(low) + 1e-16) {  // Its root is what counts.
        span /= THREADS + 1;
        const bool above = exceeds(low + (threadIdx.x + 1) * span, diagonal, off_diagonal, size);
        low += block_sum(above, partial) * span;
    }
    return low;
}

// Lanczos' method on the Gram matrix of p / sqrt(rows columns), less its first singular pair.
__device__ double second_singular_value(const COUNT* matrix, int levels, double pairs,
                                        const double* rows, const double* columns, int side,
                                        double* work, Partial& partial) {
    double *vector = work, *previous = work + levels;
    double *scaled = work + 2 * levels, *image = work + 3 * levels;
    double *diagonal = work + 4 * levels, *off_diagonal = diagonal + 4 * levels + LANCZOS_FIRST_CHECK;
    double square = 0;
    FOR_OWN(j, levels) {
        const double scattered = (j + 1) * (j + 1) * LANCZOS_SEED;
        vector[j] = columns[j] > 0 ? scattered - floor(scattered) - 0.5 : 0;
        previous[j] = 0;
        square += vector[j] * vector[j];
    }
    double length = sqrt(block_sum(square, partial)), value = -1;

    for (int steps = 1, next_check = LANCZOS_FIRST_CHECK;; ++steps) {
        double along_first = 0, alpha = 0;
        FOR_OWN(j, levels) {
            vector[j] /= length;
            scaled[j] = columns[j] > 0 ? vector[j] / sqrt(columns[j]) : 0;
            along_first += scaled[j] * columns[j];
        }
        along_first = block_sum(along_first, partial);
        FOR_OWN(i, levels) {
            const COUNT* row = matrix + i * levels;
            image[i] = rows[i] > 0 ? line_dot(row, levels, 1, scaled) / (pairs * rows[i]) : 0;
        }
        __syncthreads();
        FOR_OWN(j, levels) {
            if (columns[j] == 0) continue;
            const double product = line_dot(matrix + j, levels, levels, image) / pairs;
            const double gram = (product - columns[j] * along_first) / sqrt(columns[j]);
            previous[j] = gram - length * previous[j];
            alpha += previous[j] * vector[j];
        }
        alpha = block_sum(alpha, partial);
        square = 0;
        FOR_OWN(j, levels) {
            const double next = previous[j] - alpha * vector[j];
            previous[j] = vector[j];
            vector[j] = next;
            square += next * next;
        }
        square = block_sum(square, partial);
        length = sqrt(square);
        if (threadIdx.x == 0) diagonal[steps - 1] = alpha, off_diagonal[steps - 1] = square;

        const bool exhausted = !(length >= LANCZOS_EXHAUSTED);
        if (steps < next_check && !exhausted) continue;
        __syncthreads();
        const double bound = (value + LANCZOS_TOLERANCE) * (value + LANCZOS_TOLERANCE);
        if (value >= 0 && !exceeds(bound, diagonal, off_diagonal, steps)) return value;
        value = sqrt(largest_eigenvalue(diagonal, off_diagonal, steps, partial));
        if (exhausted || steps >= 2 * side) return value;
        next_check += next_check / 2;
    }
}

// Each matrix has `work_size` of `work`: 5 * levels, and for `mcc` the room that Lanczos takes.
// `tops` has the number of levels that each really has, if that may be fewer.
KERNEL matrix_sums(const COUNT* __restrict__ counts, int levels, const int* __restrict__ tops,
                   bool mcc, double* work, int work_size, double* __restrict__ found) {
    __shared__ Partial partial;
    const COUNT* matrix = counts + (int64)blockIdx.x * levels * levels;
    double* rows = work + (int64)blockIdx.x * work_size;
    double *columns = rows + levels, *differences = rows + 2 * levels, *sums = rows + 3 * levels;
    double* out = found + (int64)blockIdx.x * MATRIX_SUMS;
    const double nan = __int_as_float(0x7fc00000);

    double pairs = 0;
    FOR_OWN(k, levels) pairs += columns[k] = line_sum(matrix, levels, k, 0);
    pairs = block_sum(pairs, partial);
    if (pairs == 0) {
        FOR_OWN(n, MATRIX_SUMS) out[n] = nan;
        return;
    }
    for (int i = threadIdx.x / WARP; i < levels; i += WARPS) {
        COUNT sum = 0;
        for (int j = threadIdx.x % WARP; j < levels; j += WARP) sum += matrix[i * levels + j];
        for (int gap = WARP / 2; gap > 0; gap /= 2) sum += __shfl_xor_sync(ALL_LANES, sum, gap);
        if (threadIdx.x % WARP == 0) rows[i] = sum;
    }
    __syncthreads();
    FOR_OWN(k, levels) {
        columns[k] /= pairs;
        rows[k] /= pairs;
        const double below = k ? line_sum(matrix, levels, -k, 1) : 0;
        differences[k] = (line_sum(matrix, levels, k, 1) + below) / pairs;
    }
    FOR_OWN(k, 2 * levels - 1) sums[k] = line_sum(matrix, levels, k, -1) / pairs;
    const Moments row = moments(rows, levels, partial), column = moments(columns, levels, partial);
    const Moments sum = moments(sums, 2 * levels - 1, partial);
    const Moments difference = moments(differences, levels, partial);

    double contrast = 0, homogeneity = 0, shade = 0, prominence = 0;
    double inverse = 0, normalised_inverse = 0, normalised = 0, inverse_variance = 0;
    const int top = tops ? tops[blockIdx.x] : levels;
    FOR_OWN(k, levels) {
        contrast += k * k * differences[k];
        homogeneity += differences[k] / (1 + k * k);
        inverse += differences[k] / (1 + k);
        normalised_inverse += differences[k] * top / (top + k);
        normalised += differences[k] * (top * top) / (top * top + k * k);
        if (k) inverse_variance += differences[k] / (k * k);
    }
    FOR_OWN(k, 2 * levels - 1) {
        const double deviation = k - sum.mean, cube = deviation * deviation * deviation * sums[k];
        shade += cube, prominence += cube * deviation;
    }
    write_sums({contrast, homogeneity, shade, prominence, inverse, normalised_inverse, normalised,
                inverse_variance},
               out + 15, partial);
    const int side = min(row.taken, column.taken);
    if (threadIdx.x == 0) {
        out[4] = side;
        out[5] = row.variance, out[6] = row.entropy;
        out[7] = column.variance, out[8] = column.entropy;
        out[9] = sum.mean, out[10] = sum.variance, out[11] = sum.entropy;
        out[12] = difference.mean, out[13] = difference.variance, out[14] = difference.entropy;
    }

    double energy = 0, covariance = 0, information = 0, largest = 0;
    for (int i = threadIdx.x / WARP; i < levels; i += WARPS) {
        for (int j = threadIdx.x % WARP; j < levels; j += WARP) {
            const double share = matrix[i * levels + j] / pairs;
            if (share == 0) continue;
            largest = fmax(largest, share);
            energy += share * share;
            covariance += (i - row.mean) * (j - column.mean) * share;
            information += share * log2(share / (rows[i] * columns[j]));
        }
    }
    largest = block_max(largest, partial);
    write_sums({energy, threadIdx.x ? 0 : largest, covariance, information}, out, partial);
    const double singular_value =
        mcc && side > 1 ? second_singular_value(matrix, levels, pairs, rows, columns, side,
                                                rows + 5 * levels, partial)
                        : nan;
    if (threadIdx.x == 0) out[MATRIX_SUMS - 1] = singular_value;
}
