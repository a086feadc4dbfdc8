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

// A volume with a border after each row and plane, so that every offset is one stride. It is cut
// into four parts, and a quad holds the same place of each: one load then serves four pairs.
// The border, and the voxels outside the region, have the spare level `levels`.
struct Quads {
    int row, plane, lead, owned, part, count;
    int64 origin;

    // From the volume's own columns, which `_Quads` in cuda/cooccurrence.py describes.
    __device__ explicit Quads(const Volume& volume)
        : row(volume.own[0]), plane(volume.own[1]), lead(volume.own[2]), owned(volume.own[3]),
          part(volume.own[4]), count(volume.own[5]), origin(volume.own[6]) {}
};

struct Place {
    int z, y, x;

    __device__ Place(int index, const Quads& quads)
        : z(index / quads.plane), y(index % quads.plane / quads.row), x(index % quads.row) {}

    __device__ void advance(const Place& step, int rows, int row) {
        x += step.x, y += step.y, z += step.z;
        if (x >= row) x -= row, ++y;
        if (y >= rows) y -= rows, ++z;
    }
};

KERNEL lay_out_quads(const int* __restrict__ table, const short* __restrict__ quantized, int levels,
                     uint64* __restrict__ laid) {
    const Volume volume(table);
    const Quads quads(volume);
    const Chunk chunk(volume.block, quads.count, QUADS_CHUNK);
    const Place to_next_part(quads.part, quads), to_next_turn(THREADS, quads);
    const int rows = quads.plane / quads.row;
    const unsigned short* voxels = (const unsigned short*)quantized + volume.origin;
    Place first(chunk.first + threadIdx.x + quads.plane - quads.lead, quads);
    --first.z;
    for (int index = chunk.first + threadIdx.x; index < chunk.stop; index += THREADS) {
        unsigned short quad[4];
        Place at = first;
        for (int part = 0; part < 4; ++part, at.advance(to_next_part, rows, quads.row)) {
            const bool within = (unsigned)at.z < volume.depth && at.y < volume.height && at.x < volume.width;
            quad[part] = within ? min(voxels[(at.z * volume.height + at.y) * volume.width + at.x], levels) : levels;
        }
        ((ushort4*)laid)[quads.origin + index] = make_ushort4(quad[0], quad[1], quad[2], quad[3]);
        first.advance(to_next_turn, rows, quads.row);
    }
}

// A block takes one chunk of quads through up to `together` offsets, whose matrices share its
// TALLY_CELLS in rows of `pitch`. With TALLY_CELLS 0, a matrix is counted where it lies.
// `offsets` has rows of (dz, dy, dx, the number of its matrix).
KERNEL count_pairs(const int* __restrict__ table, const uint64* __restrict__ laid,
                   const int* __restrict__ offsets, int offset_count, int together, int levels,
                   int pitch, bool symmetric, int matrix_count, int64* counts) {
    __shared__ unsigned tally[TALLY_CELLS + 1];
    const Volume volume(table);
    const Quads quads(volume);
    int block = volume.block;
    const int first_offset = take_digit(block, pieces(offset_count, together)) * together;
    const int taken = min(together, offset_count - first_offset);
    const Chunk chunk(block, quads.part, QUADS_CHUNK);
    const int cells = levels * levels, sheet = (levels + 1) * pitch;
    const auto counts_of = [&](int n) {
        return counts + ((int64)volume.number * matrix_count + offsets[4 * (first_offset + n) + 3]) * cells;
    };
    int strides[MOST_TOGETHER];
#pragma unroll
    for (int n = 0; n < MOST_TOGETHER; ++n) {
        const int* offset = offsets + 4 * (first_offset + min(n, taken - 1));
        strides[n] = offset[0] * quads.plane + offset[1] * quads.row + offset[2];
    }
    clear_tally(tally, TALLY_CELLS ? taken * sheet : 0);

    const auto level_in = [](uint2 quad, int part) {
        const unsigned two = part < 2 ? quad.x : quad.y;
        return part % 2 ? two >> 16 : two & 0xffff;
    };
    for (int index = chunk.first + threadIdx.x; index < chunk.stop; index += THREADS) {
        const uint2* here = (const uint2*)laid + quads.origin + quads.lead + index;
        unsigned own[4];
        for (int part = 0; part < 4; ++part)
            own[part] = index + part * quads.part < quads.owned ? level_in(*here, part) : levels;
        if (min(min(own[0], own[1]), min(own[2], own[3])) == levels) continue;
#pragma unroll
        for (int n = 0; n < MOST_TOGETHER; ++n) {
            if (n >= taken) break;
            const uint2 others = here[strides[n]];
            for (int part = 0; part < 4; ++part) {
                const unsigned level = own[part], other = level_in(others, part);
                if (TALLY_CELLS) {
                    atomicAdd(tally + n * sheet + level * pitch + other, 1u);
                } else if (level < levels && other < levels) {
                    add_count(counts_of(n) + level * levels + other, 1);
                    if (symmetric) add_count(counts_of(n) + other * levels + level, 1);
                }
            }
        }
    }

    if (!TALLY_CELLS) return;
    __syncthreads();
    for (int n = 0; n < taken; ++n) {
        const unsigned* matrix = tally + n * sheet;
        int64* totals = counts_of(n);
        for (int i = threadIdx.x / WARP; i < levels; i += WARPS) {
#pragma unroll 1
            for (int j = threadIdx.x % WARP; j < levels; j += WARP) {
                const unsigned mirror = symmetric ? matrix[j * pitch + i] : 0;
                add_count(totals + i * levels + j, matrix[i * pitch + j] + mirror);
            }
        }
    }
}
