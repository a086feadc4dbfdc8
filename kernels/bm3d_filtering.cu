// BM3D's collaborative filtering: stage one, or with WIENER stage two. A warp filters a group,
// and a block a tile of TILE x TILE groups. The noise that they remove is summed in fixed point,
// which shared memory adds natively, and which gives the same bits in any order.

constexpr int MEMBERS = WIENER ? GROUP : BASIC_GROUP;
constexpr int SIDE = (TILE - 1) * STEP + BLOCK + 2 * REACH;
constexpr int LINE = BLOCK + 1, SHEET = BLOCK * LINE;  // Padded, so that a warp reads 32 banks.
constexpr int LINES = MEMBERS * BLOCK / WARP;          // Rows, or columns, for each lane.
constexpr int PIXELS = BLOCK * BLOCK / WARP;
constexpr float ROOT_HALF = 0.70710678f;

// A pixel gets under 2^10 estimates from a tile, so a mean of 16 sigma would still fit 32 bits.
constexpr float NOISE_STEPS = 1 << 17, WEIGHT_STEPS = 1 << 20;

// Images span [0, 1], which bounds what can be removed however large sigma is.
__device__ inline float noise_step(float sigma) { return fminf(sigma, 1.0f) / NOISE_STEPS; }

__device__ inline float window(int n) {
    const int from_edge = min(n, BLOCK - 1 - n);
    return from_edge == 0 ? WINDOW_0 : from_edge == 1 ? WINDOW_1 : from_edge == 2 ? WINDOW_2 : WINDOW_3;
}

// Orthonormal, in place, with the mean first. Each butterfly is its own inverse.
template <int LENGTH, bool INVERSE>
__device__ inline void haar(float (&x)[LENGTH]) {
#pragma unroll
    for (int round = 1; round < LENGTH; round *= 2) {
        const int gap = INVERSE ? LENGTH / 2 / round : round;
#pragma unroll
        for (int n = 0; n < LENGTH; ++n) {
            if (n % (2 * gap) != 0) continue;
            const float sum = x[n] + x[n + gap], difference = x[n] - x[n + gap];
            x[n] = sum * ROOT_HALF;
            x[n + gap] = difference * ROOT_HALF;
        }
    }
}

// The half of the DCT that acts on odd signals. It is its own transpose.
__device__ inline void odd_cosines(float a, float b, float c, float d, float (&odd)[4]) {
    odd[0] = a * COSINE_1 + b * COSINE_3 + c * COSINE_5 + d * COSINE_7;
    odd[1] = a * COSINE_3 - b * COSINE_7 - c * COSINE_1 - d * COSINE_5;
    odd[2] = a * COSINE_5 - b * COSINE_1 + c * COSINE_7 + d * COSINE_3;
    odd[3] = a * COSINE_7 - b * COSINE_5 + c * COSINE_3 - d * COSINE_1;
}

__device__ inline void dct(float (&x)[BLOCK]) {
    const float even[] = {x[0] + x[7], x[1] + x[6], x[2] + x[5], x[3] + x[4]};
    float odd[4];
    odd_cosines(x[0] - x[7], x[1] - x[6], x[2] - x[5], x[3] - x[4], odd);
    const float outer = even[0] + even[3], inner = even[1] + even[2];
    const float outer_step = even[0] - even[3], inner_step = even[1] - even[2];
    x[0] = (outer + inner) * COSINE_4;
    x[2] = outer_step * COSINE_2 + inner_step * COSINE_6;
    x[4] = (outer - inner) * COSINE_4;
    x[6] = outer_step * COSINE_6 - inner_step * COSINE_2;
    for (int n = 0; n < 4; ++n) x[2 * n + 1] = odd[n];
}

__device__ inline void inverse_dct(float (&x)[BLOCK]) {
    const float outer = (x[0] + x[4]) * COSINE_4, inner = (x[0] - x[4]) * COSINE_4;
    const float outer_step = x[2] * COSINE_2 + x[6] * COSINE_6;
    const float inner_step = x[2] * COSINE_6 - x[6] * COSINE_2;
    const float even[] = {outer + outer_step, inner + inner_step, inner - inner_step, outer - outer_step};
    float odd[4];
    odd_cosines(x[1], x[3], x[5], x[7], odd);
    for (int n = 0; n < 4; ++n) x[n] = even[n] + odd[n], x[7 - n] = even[n] - odd[n];
}

// A warp's group in shared memory, and the parts of it that one lane works on.
struct Group {
    float* sheets;
    int lane;

    // Every other row, so that a warp's pixels fall in different banks of the tile's sums.
    __device__ int pixel_y(int n) const { return lane / BLOCK * PIXELS + n; }
    __device__ int pixel_x() const { return lane % BLOCK; }
    __device__ float* pixel(int n) const { return sheets + pixel_y(n) * LINE + pixel_x(); }
    __device__ float* row(int n) const { return sheets + (n * WARP + lane) * LINE; }
    __device__ float* column(int n) const {
        return sheets + (n * WARP + lane) / BLOCK * SHEET + lane % BLOCK;
    }
};

template <int LENGTH>
__device__ inline void read(float (&x)[LENGTH], const float* first, int stride) {
#pragma unroll
    for (int n = 0; n < LENGTH; ++n) x[n] = first[n * stride];
}

template <int LENGTH>
__device__ inline void write(const float (&x)[LENGTH], float* first, int stride) {
#pragma unroll
    for (int n = 0; n < LENGTH; ++n) first[n * stride] = x[n];
}

__device__ inline void forward(float (&x)[BLOCK]) { WIENER ? dct(x) : haar<BLOCK, false>(x); }
__device__ inline void inverse(float (&x)[BLOCK]) { WIENER ? inverse_dct(x) : haar<BLOCK, true>(x); }

// Gathers the members, and transforms them across the group, along rows, then along columns.
__device__ inline void analyse(const Group& group, const float* image, int width,
                               const int* corners, float (&spectrum)[LINES][BLOCK]) {
    __syncwarp();
    for (int n = 0; n < PIXELS; ++n) {
        float across[MEMBERS];
#pragma unroll
        for (int member = 0; member < MEMBERS; ++member)
            across[member] = image[corners[member] + group.pixel_y(n) * width + group.pixel_x()];
        haar<MEMBERS, false>(across);
        write(across, group.pixel(n), SHEET);
    }
    __syncwarp();
    for (int n = 0; n < LINES; ++n) {
        float row[BLOCK];
        read(row, group.row(n), 1);
        forward(row);
        write(row, group.row(n), 1);
    }
    __syncwarp();
#pragma unroll
    for (int n = 0; n < LINES; ++n) {
        read(spectrum[n], group.column(n), LINE);
        forward(spectrum[n]);
    }
}

// Undoes the transforms along columns and rows, leaving the one across the group.
__device__ inline void synthesise(const Group& group, float (&spectrum)[LINES][BLOCK]) {
#pragma unroll
    for (int n = 0; n < LINES; ++n) {
        inverse(spectrum[n]);
        write(spectrum[n], group.column(n), LINE);
    }
    __syncwarp();
    for (int n = 0; n < LINES; ++n) {
        float row[BLOCK];
        read(row, group.row(n), 1);
        inverse(row);
        write(row, group.row(n), 1);
    }
    __syncwarp();
}

// Adds each group's weighted noise to `sums`, and its weight at its blocks' corners in `weights`.
KERNEL filter_groups(const int* __restrict__ table, const float* __restrict__ noisy,
                     const float* __restrict__ basic, const unsigned short* __restrict__ groups,
                     const int* __restrict__ search, const float* __restrict__ sigmas,
                     int64* sums, unsigned* weights) {
    __shared__ unsigned tile[SIDE * SIDE];
    __shared__ float sheets[WARPS][MEMBERS * SHEET];
    __shared__ int in_image[WARPS][MEMBERS], in_tile[WARPS][MEMBERS];
    const Volume volume(table);
    const int height = volume.height, width = volume.width;
    const int rows = (height - BLOCK) / STEP + 1, columns = (width - BLOCK) / STEP + 1;
    int image = volume.block;
    const int first_column = take_digit(image, pieces(columns, TILE)) * TILE;
    const int first_row = take_digit(image, pieces(rows, TILE)) * TILE;
    const int top = first_row * STEP - REACH, left = first_column * STEP - REACH;
    const int64 origin = volume.origin + image * height * width;
    groups += ((int64)volume.own[0] + image * rows * columns) * GROUP;
    const int warp = threadIdx.x / WARP, lane = threadIdx.x % WARP;
    const Group group{sheets[warp], lane};
    const float sigma = sigmas[volume.number];
    const float limit = THRESHOLD * sigma, variance = WIENER_NOISE * sigma * sigma;
    clear_tally(tile, SIDE * SIDE);

    for (int reference = warp; reference < TILE * TILE; reference += WARPS) {
        const int row = first_row + reference / TILE, column = first_column + reference % TILE;
        if (row >= rows || column >= columns) continue;
        __syncwarp();
        if (lane < MEMBERS) {
            const int rank = groups[((int64)row * columns + column) * GROUP + lane];
            const int y = row * STEP + search[2 * rank], x = column * STEP + search[2 * rank + 1];
            in_image[warp][lane] = y * width + x;
            in_tile[warp][lane] = (y - top) * SIDE + x - left;
        }

        float pilot[LINES][BLOCK], spectrum[LINES][BLOCK], energy = 0;
        if (WIENER) analyse(group, basic + origin, width, in_image[warp], pilot);
        analyse(group, noisy + origin, width, in_image[warp], spectrum);
#pragma unroll
        for (int n = 0; n < LINES; ++n) {
#pragma unroll
            for (int k = 0; k < BLOCK; ++k) {
                const float guide = WIENER ? pilot[n][k] : spectrum[n][k], power = guide * guide;
                float gain = WIENER ? __fdividef(power, power + variance) : power > limit * limit;
                // The group's mean is never shrunk: an offset then passes through.
                if (n == 0 && k == 0 && lane == 0) gain = 1;
                energy += gain * gain;
                spectrum[n][k] *= 1 - gain;
            }
        }
        for (int gap = WARP / 2; gap > 0; gap /= 2) energy += __shfl_xor_sync(ALL_LANES, energy, gap);
        const float weight = rsqrtf(energy);
        synthesise(group, spectrum);

        if (lane < MEMBERS)
            atomicAdd(weights + origin + in_image[warp][lane], __float2int_rn(weight * WEIGHT_STEPS));
        for (int n = 0; n < PIXELS; ++n) {
            const int y = group.pixel_y(n), x = group.pixel_x();
            const float scale = weight * window(y) * window(x) / noise_step(sigma);
            float across[MEMBERS];
            read(across, group.pixel(n), SHEET);
            haar<MEMBERS, true>(across);
#pragma unroll
            for (int member = 0; member < MEMBERS; ++member)
                atomicAdd(tile + in_tile[warp][member] + y * SIDE + x,
                          __float2int_rn(across[member] * scale));
        }
    }

    __syncthreads();
    for (int at = threadIdx.x; at < SIDE * SIDE; at += THREADS)  // Beyond the image, all are 0.
        if (tile[at])
            add_count(sums + origin + (top + at / SIDE) * width + left + at % SIDE, (int)tile[at]);
}

// Takes from each pixel the weighted mean of the noise that the blocks over it removed.
KERNEL subtract_noise(const int* __restrict__ table, const float* __restrict__ noisy,
                      const int64* __restrict__ sums, const unsigned* __restrict__ weights,
                      const float* __restrict__ sigmas, float* __restrict__ estimate) {
    const Volume volume(table);
    const int width = volume.width;
    const Chunk chunk(volume.block, volume.size());
    const float scale = noise_step(sigmas[volume.number]) * WEIGHT_STEPS;
    for (int index = chunk.first + threadIdx.x; index < chunk.stop; index += THREADS) {
        const int y = index / width % volume.height, x = index % width;
        const int64 at = volume.origin + index;
        float weight = 0;
#pragma unroll
        for (int u = 0; u < BLOCK; ++u)
#pragma unroll
            for (int v = 0; v < BLOCK; ++v)
                if (u <= y && v <= x) weight += weights[at - u * width - v] * (window(u) * window(v));
        estimate[at] = noisy[at] - sums[at] * scale / weight;
    }
}
