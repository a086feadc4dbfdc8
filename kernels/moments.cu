// Sums of the powers of values about a centre.

// Each segment has `count` queries of a centre, a low end and a high end. A block writes the
// CENTRAL_SUMS of its chunk for each of them.
KERNEL central_sums(const int* __restrict__ table, const VOXEL* __restrict__ values,
                    const double* __restrict__ weights, const double* __restrict__ queries,
                    int count, double* __restrict__ sums) {
    __shared__ Partial partial;
    const Volume segment(table);
    const Chunk chunk(segment.block, segment.size());
    for (int number = 0; number < count; ++number) {
        const double* query = queries + 3 * ((int64)segment.number * count + number);
        const double centre = query[0], low = query[1], high = query[2];
        double terms[CENTRAL_SUMS] = {};
        for (int index = chunk.first + threadIdx.x; index < chunk.stop; index += THREADS) {
            const double value = exact(values[segment.origin + index]);
            if (!(value >= low && value <= high)) continue;
            const double weight = weights ? weights[segment.origin + index] : 1;
            const double deviation = value - centre, square = deviation * deviation;
            terms[0] += weight;
            terms[1] += weight * deviation;
            terms[2] += weight * fabs(deviation);
            terms[3] += weight * square;
            terms[4] += weight * deviation * square;
            terms[5] += weight * square * square;
        }
        write_sums(terms, sums + ((int64)blockIdx.x * count + number) * CENTRAL_SUMS, partial);
    }
}
