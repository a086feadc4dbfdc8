// Filling each volume of a batch from a strided box of another array. ELEMENT is an unsigned type
// of the arrays' width.

// A volume's own columns are where its box starts in `source`, the box's three strides, and its
// three sides. The box lies `border` voxels inside the volume. The rest is `filling`, or with
// `mirrored` it shows the box's mirror images.
KERNEL gather(const int* __restrict__ table, const ELEMENT* __restrict__ source, int border,
              bool mirrored, int filling, ELEMENT* __restrict__ gathered) {
    const Volume volume(table);
    const Chunk chunk(volume.block, volume.size());
    const int* strides = volume.own + 1;
    const int* sides = volume.own + 4;
    for (int index = chunk.first + threadIdx.x; index < chunk.stop; index += THREADS) {
        int z = index;
        const int x = take_digit(z, volume.width), y = take_digit(z, volume.height);
        int from = volume.own[0];
        bool within = true;
#pragma unroll
        for (int axis = 0; axis < 3; ++axis) {
            int place = (axis == 0 ? z : axis == 1 ? y : x) - border;
            if (mirrored) {
                place %= 2 * sides[axis];
                place = min(place, 2 * sides[axis] - 1 - place);
            }
            within &= (unsigned)place < sides[axis];
            from += within ? place * strides[axis] : 0;
        }
        gathered[volume.origin + index] = within ? source[from] : (ELEMENT)filling;
    }
}
