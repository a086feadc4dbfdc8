// BM3D's collaborative filtering: stage one, or with WIENER stage two. A warp filters 16 blocks,
// which are one group or two, and a thread block a tile of TILE x TILE groups. The noise that they
// remove is summed in fixed point, which shared memory adds natively, and which gives the same
// bits in any order.
//
// A lane first holds two pixels of every block, whose rows the transform along y begins by
// pairing. It transforms them across the group, and takes their sum and difference. After one
// exchange, a lane holds all the sums or all the differences of one block, and does the rest.

constexpr int MEMBERS = WIENER ? GROUP : BASIC_GROUP, AT_ONCE = GROUP / MEMBERS;
constexpr int HALF = BLOCK / 2;
constexpr int SIDE = (TILE - 1) * STEP + BLOCK + 2 * REACH;
// Both are padded, so that a warp meets all 32 banks.
constexpr int PITCH = WIENER ? (SIDE + 7) / 16 * 16 + 8 : (SIDE + 3) / 8 * 8 + 4, SHEET = WARP + 4;
constexpr float ROOT_HALF = 0.70710678f;

static_assert(HALF * BLOCK == WARP && 2 * GROUP == WARP, "a lane for each half of a block");

// A pixel gets under 2^10 estimates from a tile, so a mean of 16 sigma would still fit 32 bits.
constexpr float NOISE_STEPS = 1 << 17, WEIGHT_STEPS = 1 << 20;

// Images span [0, 1], which bounds what can be removed however large sigma is.
__device__ inline float noise_step(float sigma) { return fminf(sigma, 1.0f) / NOISE_STEPS; }

__device__ inline float window(int n) {
    const int from_edge = min(n, BLOCK - 1 - n);
    return from_edge == 0 ? WINDOW_0 : from_edge == 1 ? WINDOW_1 : from_edge == 2 ? WINDOW_2 : WINDOW_3;
}

// Of each LENGTH values, in place, with their sum first, and not scaled. The inverse is the transpose.
template <int LENGTH, bool INVERSE, int COUNT>
__device__ inline void haar(float (&x)[COUNT]) {
#pragma unroll
    for (int round = 1; round < LENGTH; round *= 2) {
        const int gap = INVERSE ? LENGTH / 2 / round : round;
#pragma unroll
        for (int n = 0; n < COUNT; n += 2 * gap) {
            const float difference = x[n] - x[n + gap];
            x[n] += x[n + gap];
            x[n + gap] = difference;
        }
    }
}

// What makes coefficient n of that orthonormal.
__device__ inline float haar_scale(int n, int length) {
    const int support = n ? 2 * (n & -n) : length;
    return support == 2 ? ROOT_HALF : support == 4 ? 0.5f : support == 8 ? ROOT_HALF / 2 : 0.25f;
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

template <bool INVERSE>
__device__ inline void along_x(float (&row)[BLOCK]) {
    if (WIENER) return INVERSE ? inverse_dct(row) : dct(row);
    if (!INVERSE) haar<BLOCK, false>(row);
    for (int n = 0; n < BLOCK; ++n) row[n] *= haar_scale(n, BLOCK);
    if (INVERSE) haar<BLOCK, true>(row);
}

typedef float Pixels[2][GROUP];     // a lane's two, of each block
typedef float Spectrum[HALF][BLOCK];  // a lane's half of one block's

struct Transform {
    float* sheets;  // the warp's, one for each lane
    int lane;
    float along_y[HALF][HALF];  // the rest of it, with the scale of the one across the group

    __device__ Transform(float* room, const float* matrices) : sheets(room), lane(threadIdx.x % WARP) {
        for (int n = 0; n < HALF * HALF; ++n)
            along_y[n / HALF][n % HALF] =
                matrices[lane % 2 * HALF * HALF + n] * haar_scale(lane / 2 % MEMBERS, MEMBERS);
    }

    __device__ int row(int n) const {
        const int pair = lane / BLOCK;
        return !WIENER ? 2 * pair + n : n ? BLOCK - 1 - pair : pair;
    }

    template <bool INVERSE>
    __device__ void finish(Spectrum& values) const {
        for (int k = 0; k < HALF; ++k) along_x<INVERSE>(values[k]);
        for (int x = 0; x < BLOCK; ++x) {
            float column[HALF];
            for (int k = 0; k < HALF; ++k) column[k] = values[k][x];
            for (int k = 0; k < HALF; ++k) {
                values[k][x] = column[0] * (INVERSE ? along_y[0][k] : along_y[k][0]);
                for (int n = 1; n < HALF; ++n)
                    values[k][x] += column[n] * (INVERSE ? along_y[n][k] : along_y[k][n]);
            }
        }
    }

    __device__ void analyse(Pixels& pixels, Spectrum& spectrum) const {
        for (auto& across : pixels) haar<MEMBERS, false>(across);
        __syncwarp();
        for (int block = 0; block < GROUP; ++block) {
            sheets[2 * block * SHEET + lane] = pixels[0][block] + pixels[1][block];
            sheets[(2 * block + 1) * SHEET + lane] = pixels[0][block] - pixels[1][block];
        }
        __syncwarp();
        for (int n = 0; n < WARP / 4; ++n) ((float4*)spectrum)[n] = ((float4*)(sheets + lane * SHEET))[n];
        finish<false>(spectrum);
    }

    __device__ void synthesise(Spectrum& spectrum, Pixels& pixels) const {
        finish<true>(spectrum);
        for (int n = 0; n < WARP / 4; ++n) ((float4*)(sheets + lane * SHEET))[n] = ((float4*)spectrum)[n];
        __syncwarp();
        for (int block = 0; block < GROUP; ++block) {
            const float sum = sheets[2 * block * SHEET + lane];
            const float difference = sheets[(2 * block + 1) * SHEET + lane];
            pixels[0][block] = sum + difference, pixels[1][block] = sum - difference;
        }
        for (auto& across : pixels) haar<MEMBERS, true>(across);
    }
};

// Leaves the noise in `spectrum`, and gives the weight of the lane's group.
__device__ inline float shrink(const Spectrum& guide, Spectrum& spectrum, float sigma, bool has_mean) {
    const float limit = THRESHOLD * sigma, variance = WIENER_NOISE * sigma * sigma;
    float energy = 0;
    for (int n = 0; n < HALF * BLOCK; ++n) {
        const float own = guide[n / BLOCK][n % BLOCK];
        float& value = spectrum[n / BLOCK][n % BLOCK];
        const bool is_mean = n == 0 && has_mean;  // It is never shrunk, so an offset passes through.
        if (WIENER) {
            const float loss = is_mean ? 0 : __fdividef(variance, own * own + variance);
            energy += (1 - loss) * (1 - loss);
            value *= loss;
        } else if (is_mean || fabsf(own) > limit) {
            energy += 1, value = 0;
        }
    }
    for (int gap = MEMBERS; gap > 0; gap /= 2) energy += __shfl_xor_sync(ALL_LANES, energy, gap);
    return rsqrtf(energy);
}

// Adds each group's weighted noise to `sums`, and its weight at its blocks' corners in `weights`.
// In stage two, each pixel of `images` has its noisy value and then stage one's.
KERNEL filter_groups(const int* __restrict__ table, const float* __restrict__ images,
                     const unsigned short* __restrict__ groups, const int* __restrict__ search,
                     const float* __restrict__ matrices, const float* __restrict__ sigmas,
                     int64* sums, unsigned* weights) {
    __shared__ unsigned tile[SIDE * PITCH];
    __shared__ __align__(16) float sheets[WARPS][WARP * SHEET];
    __shared__ __align__(16) int in_image[WARPS][GROUP], in_tile[WARPS][GROUP];
    const Volume volume(table);
    const int height = volume.height, width = volume.width;
    const int rows = (height - BLOCK) / STEP + 1, columns = (width - BLOCK) / STEP + 1;
    int image = volume.block;
    const int first_column = take_digit(image, pieces(columns, TILE)) * TILE;
    const int first_row = take_digit(image, pieces(rows, TILE)) * TILE;
    const int own_columns = min(TILE, columns - first_column);
    const int references = own_columns * min(TILE, rows - first_row);
    const int top = first_row * STEP - REACH, left = first_column * STEP - REACH;
    const int64 origin = volume.origin + image * height * width;
    groups += ((int64)volume.own[0] + image * rows * columns) * GROUP;
    const int warp = threadIdx.x / WARP, lane = threadIdx.x % WARP, x = lane % BLOCK;
    const Transform transform(sheets[warp], matrices);
    const float sigma = sigmas[volume.number];
    clear_tally(tile, SIDE * PITCH);

    for (int first = warp * AT_ONCE; first < references; first += WARPS * AT_ONCE) {
        const int block = lane / 2, reference = min(first + block / MEMBERS, references - 1);
        const int row = first_row + reference / own_columns;
        const int column = first_column + reference % own_columns;
        const int2 step = ((const int2*)search)[groups[(row * columns + column) * GROUP + block % MEMBERS]];
        const int corner_y = row * STEP + step.x, corner_x = column * STEP + step.y;
        __syncwarp();
        if (lane % 2) in_image[warp][block] = corner_y * width + corner_x;
        if (lane % 2) in_tile[warp][block] = (corner_y - top) * PITCH + corner_x - left;
        __syncwarp();

        Pixels pixels, basic;
        for (int n = 0; n < 2; ++n) {
            const float* own = images + (origin + transform.row(n) * width + x) * (1 + WIENER);
            for (int b = 0; b < GROUP; ++b) {
                if (WIENER) {
                    const float2 both = ((const float2*)own)[in_image[warp][b]];
                    pixels[n][b] = both.x, basic[n][b] = both.y;
                } else {
                    pixels[n][b] = own[in_image[warp][b]];
                }
            }
        }
        __align__(16) Spectrum spectrum, pilot;
        if (WIENER) transform.analyse(basic, pilot);
        transform.analyse(pixels, spectrum);
        float weight = shrink(WIENER ? pilot : spectrum, spectrum, sigma, lane % (2 * MEMBERS) == 0);
        if (first + block / MEMBERS >= references) weight = 0;
        if (lane % 2)
            atomicAdd(weights + origin + in_image[warp][block], __float2int_rn(weight * WEIGHT_STEPS));
        transform.synthesise(spectrum, pixels);

        for (int group = 0; group < AT_ONCE; ++group) {
            const float own_weight = __shfl_sync(ALL_LANES, weight, group * 2 * MEMBERS);
            for (int n = 0; n < 2; ++n) {
                const int y = transform.row(n);
                const float scale = own_weight * (window(y) * window(x) / noise_step(sigma));
                for (int b = group * MEMBERS; b < (group + 1) * MEMBERS; ++b)
                    atomicAdd(tile + y * PITCH + x + in_tile[warp][b], __float2int_rn(pixels[n][b] * scale));
            }
        }
    }

    __syncthreads();
    for (int y = max(-top, 0) + warp; y < min(SIDE, height - top); y += WARPS)
        for (int at = lane; at < SIDE; at += WARP)  // Beyond the image, all are 0.
            add_count(sums + origin + (top + y) * width + left + at, (int)tile[y * PITCH + at]);
}

// Takes from each pixel the weighted mean of the noise that the blocks over it removed. A thread
// takes LINE_LENGTH pixels along y. Stage one writes the pairs that stage two reads.
KERNEL subtract_noise(const int* __restrict__ table, const float* __restrict__ noisy,
                      const int64* __restrict__ sums, const unsigned* __restrict__ weights,
                      const float* __restrict__ sigmas, float* __restrict__ estimate) {
    const Volume volume(table);
    const int height = volume.height, width = volume.width;
    int image = volume.block * THREADS + threadIdx.x;
    const int x = take_digit(image, width);
    const int first = take_digit(image, pieces(height, LINE_LENGTH)) * LINE_LENGTH;
    if (image >= volume.depth) return;
    const float scale = noise_step(sigmas[volume.number]) * WEIGHT_STEPS;
    float recent[BLOCK] = {};
#pragma unroll 8
    for (int y = max(first - BLOCK, 0); y < min(first + LINE_LENGTH, height); ++y) {
        const int64 at = volume.origin + (image * height + y) * width + x;
        float in_row = 0, weight = 0;
        for (int v = 0; v < BLOCK; ++v)
            if (v <= x) in_row += weights[at - v] * window(v);
        for (int u = BLOCK - 1; u >= 0; --u) weight += (recent[u] = u ? recent[u - 1] : in_row) * window(u);
        if (y < first) continue;
        const float value = noisy[at] - sums[at] * scale / weight;
        if (WIENER) {
            estimate[at] = value;
        } else {
            ((float2*)estimate)[at] = make_float2(noisy[at], value);
        }
    }
}
