// The joint histogram of the extended local binary patterns.

constexpr int RIU2_CODES = NON_UNIFORM + 1;
constexpr int JOINT_BINS = 2 * RIU2_CODES * RIU2_CODES;
constexpr int RING_TAPS = 4 * RING_SAMPLES;

// A block for each slice. In both kernels, a volume's own column is the place of its first mean.
KERNEL region_means(const int* __restrict__ table, const float* __restrict__ images,
                    const bool* __restrict__ mask, float* __restrict__ means) {
    __shared__ double partial[WARPS];
    const Volume volume(table);
    const int size = volume.height * volume.width;
    const int64 origin = volume.origin + volume.block * size;
    double sum = 0;
    int pixels = 0;
    for (int index = threadIdx.x; index < size; index += THREADS) {
        if (mask && !mask[origin + index]) continue;
        sum += images[origin + index];
        ++pixels;
    }
    const double mean = block_sum(sum, partial) / fmax(block_sum(pixels, partial), 1.0);
    if (threadIdx.x == 0) means[volume.own[0] + volume.block] = mean;
}

struct Tap {
    int offset;
    float weight;
};

// An even sample lies on a pixel, so its first tap is all of it.
__device__ inline float sample(const float* centre, const Tap* ring, int n) {
    if (n % 2 == 0) return centre[ring[4 * n].offset];
    float value = 0;
    for (int tap = 4 * n; tap < 4 * n + 4; ++tap)
        value = fmaf(centre[ring[tap].offset], ring[tap].weight, value);
    return value;
}

__device__ inline unsigned sign_bit(float difference) { return difference >= -TIE; }

__device__ inline int riu2(unsigned pattern) {
    const unsigned turned = pattern >> 1 | (pattern & 1) << (RING_SAMPLES - 1);
    return __popc(pattern ^ turned) <= 2 ? __popc(pattern) : NON_UNIFORM;
}

// Each volume has one histogram in `counts`. A tap lies `steps` rows and columns from the centre.
KERNEL count_elbp(const int* __restrict__ table, const float* __restrict__ images,
                  const bool* __restrict__ mask, const float* __restrict__ means, int radius,
                  const int* __restrict__ steps, const float* __restrict__ weights, int64* counts) {
    __shared__ unsigned tally[JOINT_BINS];
    __shared__ Tap taps[2 * RING_TAPS];
    const Volume volume(table);
    const int height = volume.height, width = volume.width, coded_width = width - 2 * radius;
    const Chunk chunk(volume.block, (height - 2 * radius) * coded_width);
    const int64 origin = volume.origin + chunk.rest * height * width;
    const float slice_mean = means[volume.own[0] + chunk.rest];
    if (const int tap = threadIdx.x; tap < 2 * RING_TAPS)
        taps[tap] = {steps[tap] * width + steps[2 * RING_TAPS + tap], weights[tap]};
    clear_tally(tally, JOINT_BINS);

    for (int index = chunk.first + threadIdx.x; index < chunk.stop; index += THREADS) {
        const int y = radius + index / coded_width, x = radius + index % coded_width;
        if (mask && !mask[origin + y * width + x]) continue;
        const float* centre = images + origin + y * width + x;
        float outer[RING_SAMPLES];
#pragma unroll
        for (int n = 0; n < RING_SAMPLES; ++n) outer[n] = sample(centre, taps, n);
        const float half = (outer[0] + outer[1]) + (outer[2] + outer[3]);
        const float mean = (half + ((outer[4] + outer[5]) + (outer[6] + outer[7]))) / RING_SAMPLES;
        unsigned neighbours = 0, radial = 0;
#pragma unroll
        for (int n = 0; n < RING_SAMPLES; ++n) {
            neighbours |= sign_bit(outer[n] - mean) << n;
            radial |= sign_bit(outer[n] - sample(centre, taps + RING_TAPS, n)) << n;
        }
        const int above_mean = sign_bit(*centre - slice_mean);
        atomicAdd(tally + (above_mean * RIU2_CODES + riu2(neighbours)) * RIU2_CODES + riu2(radial), 1u);
    }
    merge_tally(tally, JOINT_BINS, counts + (int64)volume.number * JOINT_BINS);
}
