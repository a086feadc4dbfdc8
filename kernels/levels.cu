// From a volume's own values to its range, its levels and its unit scale.
// VOXEL is the values' type, and REAL the cheapest floating type that holds them as float64 does.

// NaN becomes `low`.
__device__ inline double clipped(double value, double low, double high) {
    return fmin(fmax(value, low), high);
}

// Each block writes the five VALUE_STATS of its chunk.
KERNEL value_stats(const int* __restrict__ table, const VOXEL* __restrict__ values,
                   const bool* __restrict__ mask, double* __restrict__ found) {
    __shared__ Partial partial;
    const Volume volume(table);
    const Chunk chunk(volume.block, volume.size());
    const REAL infinity = __int_as_float(0x7f800000);
    REAL least = infinity, greatest = -infinity;
    int voxels = 0, nans = 0, infinities = 0;
    for (int index = chunk.first + threadIdx.x; index < chunk.stop; index += THREADS) {
        const REAL value = exact(values[volume.origin + index]);
        infinities += value == infinity || value == -infinity;
        if (mask && !mask[volume.origin + index]) continue;
        if (value < least) least = value;
        if (value > greatest) greatest = value;
        voxels += value == value;
        nans += value != value;
    }
    const double fields[] = {
        block_min(least, partial),
        block_max(greatest, partial),
        block_sum(voxels, partial),
        block_sum(nans, partial),
        block_sum(infinities, partial),
    };
    if (threadIdx.x == 0)
        for (int field = 0; field < 5; ++field) found[blockIdx.x * 5LL + field] = fields[field];
}

// `bins` has a row of (low, high, start, width) for each volume.
KERNEL quantize(const int* __restrict__ table, const VOXEL* __restrict__ values,
                const bool* __restrict__ mask, const double* __restrict__ bins, double factor,
                double shift, int top, int overflow, short* __restrict__ quantized) {
    const Volume volume(table);
    const Chunk chunk(volume.block, volume.size());
    const double* row = bins + 4LL * volume.number;
    const double low = row[0], high = row[1], start = row[2], width = row[3];
    const auto level_of = [&](double value) -> int {
        const double place = factor * (clipped(value, low, high) - start) / width + shift;
        return place < top + 1 ? (int)place : overflow;
    };
    const int lowest = level_of(low), highest = level_of(high);

    // Most cards are slow at float64, so float32 settles each value that is not near an edge.
    // It cannot if the bins are too fine for it, or too narrow or wide for its exponents.
    const float scale = factor / width, offset = shift - start * factor / width;
    const float doubt = (2 * fabsf(offset) + top + 2) * 0x1p-21f;
    const bool is_rough = doubt < 0.25f && scale > 1e-20f && scale < 1e20f;
    constexpr bool IS_EXACT = sizeof(VOXEL) <= 2 || (sizeof(VOXEL) == 4 && VOXEL(0.5) > 0);
    const float below = __double2float_rd(low), above = __double2float_ru(high);
    for (int index = chunk.first + threadIdx.x; index < chunk.stop; index += THREADS) {
        const int64 at = volume.origin + index;
        const VOXEL value = values[at];
        const float rough = value, place = fmaf(rough, scale, offset);
        int level;
        if (rough != rough || (mask && !mask[at])) {
            level = OUTSIDE;
        } else if (is_rough && (IS_EXACT ? rough <= below : rough < below)) {
            level = lowest;
        } else if (is_rough && (IS_EXACT ? rough >= above : rough > above)) {
            level = highest;
        } else if (is_rough && fabsf(place - floorf(place) - 0.5f) < 0.5f - doubt) {
            level = place < top + 1 ? (int)place : overflow;
        } else {
            level = level_of(exact(value));
        }
        quantized[at] = level;
    }
}

// `ranges` has a row of (low, high) for each volume.
KERNEL rescale(const int* __restrict__ table, const VOXEL* __restrict__ values,
               const double* __restrict__ ranges, float* __restrict__ unit) {
    const Volume volume(table);
    const Chunk chunk(volume.block, volume.size());
    const double low = ranges[2LL * volume.number], high = ranges[2LL * volume.number + 1];
    const double width = high > low ? high - low : 1, scale = 1 / width;
    const bool has_scale = isfinite(scale);  // Dividing costs far more.
    for (int index = chunk.first + threadIdx.x; index < chunk.stop; index += THREADS) {
        const int64 at = volume.origin + index;
        const double rise = clipped(exact(values[at]), low, high) - low;
        unit[at] = has_scale ? rise * scale : rise / width;
    }
}
