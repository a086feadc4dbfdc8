// Sliding a short kernel along one axis of float32 volumes.

// The voxel that stands for this place on a line, or -1 for a zero.
__device__ inline int within(int index, int side, int boundary) {
    if ((unsigned)index < side) return index;
    if (boundary == ZERO) return -1;
    const int mirrored = index < 0 ? -1 - index : 2 * side - 1 - index;
    if (boundary == MIRROR && (unsigned)mirrored < side) return mirrored;  // With no division.
    if (boundary == NEAREST) return clamp(index, side);
    const int period = boundary == MIRROR ? 2 * side : side + side % 2 * (boundary == EVEN_PERIOD);
    const int place = (index % period + period) % period;
    return boundary == MIRROR ? min(place, period - 1 - place) : place % side;
}

// The table lists the results. A volume's own columns are where its source starts, that source's
// side along the axis, and the place there of the first result's first tap.
KERNEL slide(const int* __restrict__ table, const float* __restrict__ voxels, int axis,
             const float* __restrict__ taps, int count, int boundary, bool least,
             float* __restrict__ results) {
    const Volume volume(table);
    const Chunk chunk(volume.block, volume.size(), SLIDE_CHUNK);
    const int side = volume.own[1], stride = volume.axis_stride(axis);
    for (int index = chunk.first + threadIdx.x; index < chunk.stop; index += THREADS) {
        int outer = index;
        const int inner = take_digit(outer, stride);
        const int first = volume.own[2] + take_digit(outer, volume.side(axis));
        const float* line = voxels + volume.own[0] + (int64)outer * side * stride + inner;
        float result = least ? __int_as_float(0x7f800000) : 0;
        const auto take = [&](float value, float tap) {
            result = least ? fminf(result, value + tap) : fmaf(value, tap, result);
        };
        if (first >= 0 && first + count <= side) {
            const float* at = line + first * stride;
#pragma unroll 4
            for (int tap = 0; tap < count; ++tap, at += stride) take(*at, taps[tap]);
        } else {
            for (int tap = 0; tap < count; ++tap) {
                const int place = within(first + tap, side, boundary);
                take(place < 0 ? 0 : line[place * stride], taps[tap]);
            }
        }
        results[volume.origin + index] = result;
    }
}
