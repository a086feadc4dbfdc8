// The 26-bit codes of a volume's interior voxels, and the bins that they fall in.
// gpuvoltex/core/pattern_bins.py describes the two tables, whose rows are read four entries at a time.

constexpr unsigned NO_CODE = 0xffffffffu;

struct Rows {
    const uint4 *low, *middle, *high;

    __device__ Rows(const unsigned* table, int row, unsigned code) {
        constexpr int PART = 1 << PART_BITS;
        low = (const uint4*)(table + code % PART * row);
        middle = (const uint4*)(table + (PART + code / PART % PART) * row);
        high = (const uint4*)(table + (2 * PART + code / PART / PART) * row);
    }
};

__device__ inline unsigned least_rotation(unsigned code, const unsigned* rotations) {
    const Rows rows(rotations, ROTATIONS, code);
    for (int n = 0; n < ROTATIONS / 4; ++n) {
        const uint4 a = rows.low[n], b = rows.middle[n], c = rows.high[n];
        code = min(code, min(min(a.x | b.x | c.x, a.y | b.y | c.y), min(a.z | b.z | c.z, a.w | b.w | c.w)));
    }
    return code;
}

__device__ inline int bin_of(unsigned code, const unsigned* table, int row, int none) {
    const Rows rows(table, row, code);
    for (int n = 0; n < row / 4; ++n) {
        const uint4 a = rows.low[n], b = rows.middle[n], c = rows.high[n];
        const unsigned allowed[] = {a.x & b.x & c.x, a.y & b.y & c.y, a.z & b.z & c.z, a.w & b.w & c.w};
#pragma unroll
        for (int k = 0; k < 4; ++k)
            if (allowed[k]) return (4 * n + k) * 32 + __ffs(allowed[k]) - 1;
    }
    return none;
}

template <typename Voxel>
__device__ inline unsigned at_least(Voxel one, Voxel other) { return one >= other; }

// Keeps denormals, as `exact` does, but without the cost of doubles.
__device__ inline unsigned at_least(float one, float other) {
    unsigned all_or_none;
    asm("set.ge.u32.f32 %0, %1, %2;" : "=r"(all_or_none) : "f"(one), "f"(other));
    return all_or_none & 1;
}

// The voxels at least `radius` from every face of a volume.
struct Interior {
    const VOXEL* values;
    const bool* mask;
    const Volume& volume;
    int radius;
    const unsigned* rotations;

    __device__ int size() const {
        const int trimmed = 2 * radius;
        return (volume.depth - trimmed) * (volume.height - trimmed) * (volume.width - trimmed);
    }

    __device__ unsigned code(int index) const {
        const int height = volume.height, width = volume.width;
        const int x = radius + take_digit(index, width - 2 * radius);
        const int y = radius + take_digit(index, height - 2 * radius);
        const int64 at = volume.origin + ((radius + index) * height + y) * width + x;
        if (mask && !mask[at]) return NO_CODE;
        const VOXEL centre = values[at];
        unsigned bits = 0;
        bool known = true;
#pragma unroll 1  // All 27 addresses at once would not fit the registers.
        for (int z = 0; z < 3; ++z) {
            const VOXEL* middle = values + at + (z - 1) * radius * height * width;
#pragma unroll
            for (int n = 0; n < 9; ++n) {
                const VOXEL neighbour = middle[radius * ((n / 3 - 1) * width + n % 3 - 1)];
                known &= neighbour == neighbour;
                bits |= at_least(neighbour, centre) << (9 * z + n);
            }
        }
        bits = bits % (1 << 13) | bits >> 14 << 13;  // Without the centre's own.
        return !known ? NO_CODE : rotations ? least_rotation(bits, rotations) : bits;
    }
};

// The volumes have one shape.
KERNEL pattern_codes(const int* __restrict__ table, const VOXEL* __restrict__ values,
                     const bool* __restrict__ mask, int radius,
                     const unsigned* __restrict__ rotations, unsigned* __restrict__ codes) {
    const Volume volume(table);
    const Interior interior{values, mask, volume, radius, rotations};
    const Chunk chunk(volume.block, interior.size());
    for (int index = chunk.first + threadIdx.x; index < chunk.stop; index += THREADS)
        codes[(int64)volume.number * interior.size() + index] = interior.code(index);
}

// Each volume has `bins` counts: one for each pattern bin, and the last for codes in none.
KERNEL count_pattern_bins(const int* __restrict__ table, const VOXEL* __restrict__ values,
                          const bool* __restrict__ mask, int radius,
                          const unsigned* __restrict__ rotations,
                          const unsigned* __restrict__ bin_table, int row, int bins, int64* counts) {
    __shared__ unsigned tally[MAX_PATTERN_BINS + 1];
    const Volume volume(table);
    const Interior interior{values, mask, volume, radius, rotations};
    const Chunk chunk(volume.block, interior.size());
    clear_tally(tally, bins);
    for (int index = chunk.first + threadIdx.x; index < chunk.stop; index += THREADS) {
        const unsigned code = interior.code(index);
        if (code != NO_CODE) atomicAdd(tally + bin_of(code, bin_table, row, bins - 1), 1u);
    }
    merge_tally(tally, bins, counts + (int64)volume.number * bins);
}
