// The measures of a window that are sums over its pairs, for one direction. Running sums along z
// and y, and a scan along x, make the cost independent of the radius.

// Two sums share each word, with room for the largest window at the most levels.
struct PairSums {
    static constexpr int WORDS = 3, SUM_BITS = 26, PAIR_BITS = 15;
    static constexpr float CLOSENESS_STEPS = 1LL << 34;
    uint64 words[WORDS];

    __device__ void add_pair(const short* one, int stride, int sign) {
        if ((one[0] | one[stride]) == OUTSIDE) return;
        const int total = one[0] + one[stride], difference = abs(one[0] - one[stride]);
        const uint64 closeness = __float2ll_rn(CLOSENESS_STEPS / (1 + difference * difference));
        words[0] += sign * ((uint64)(total * total) << SUM_BITS | total);
        words[1] += sign * ((uint64)(difference * difference) << SUM_BITS | difference);
        words[2] += sign * (closeness << PAIR_BITS | 1);
    }

    __device__ void add(const uint64* first, int64 stride, int sign) {
        for (int word = 0; word < WORDS; ++word) words[word] += sign * first[word * stride];
    }

    __device__ int pairs() const { return words[2] % (1 << PAIR_BITS); }

    // In the order of OF_SUMS in core/windows.py. Whatever cancels does so in whole numbers.
    template <typename Record>
    __device__ void measure(Record record) const {
        const int64 sums = words[0] % (1 << SUM_BITS), differences = words[1] % (1 << SUM_BITS);
        const int64 sum_variance = pairs() * (words[0] >> SUM_BITS) - sums * sums;
        const int64 contrast = pairs() * (words[1] >> SUM_BITS), spread = sum_variance + contrast;
        const float share = 1.0f / pairs(), square = share * share;
        record(0, spread ? (float)(sum_variance - contrast) / spread : 1);
        record(1, contrast * square);
        record(2, (words[2] >> PAIR_BITS) * share / CLOSENESS_STEPS);
        record(3, spread * square / 4);
        record(4, sums * share + 2);  // The formulas number levels from 1.
        record(5, sum_variance * square);
        record(6, (contrast - differences * differences) * square);
    }
};

// Sums each window's (z, x) face. A block takes a run of the plane, less the radius at each end,
// through LINE_LENGTH planes. `faces` has (WORDS, volumes, planes, y, x).
KERNEL sum_faces(const short* __restrict__ quantized, int volumes, int depth, int height, int width,
                 int first_plane, int planes, int radius_z, int, int radius_x, int dz, int dy,
                 int dx, uint64* __restrict__ faces) {
    __shared__ uint64 scanned[PairSums::WORDS][THREADS];
    const int plane = height * width, run = THREADS - 2 * radius_x, own = threadIdx.x;
    int volume = blockIdx.x;
    const int at = take_digit(volume, pieces(plane, run)) * run - radius_x + own;
    const int first = take_digit(volume, pieces(planes, LINE_LENGTH)) * LINE_LENGTH;
    const int x = at % width, y = at / width, stride = dz * plane + dy * width + dx;
    const bool has_partner =
        (unsigned)at < plane && (unsigned)(x + dx) < width && (unsigned)(y + dy) < height;
    const bool writes = own >= radius_x && own < radius_x + run && at < plane;
    const Starts wide(x, radius_x, width, dx);
    const int before = own + wide.first - x - 1, last = own + wide.stop - x - 1;
    const short* column = quantized + volume * depth * plane + at;

    PairSums sums{};
    Slider along_z;
    for (int z = first; z < min(first + LINE_LENGTH, planes); ++z) {
        along_z.move_to(Starts(first_plane + z, radius_z, depth, dz), [&](int k, int sign) {
            if (has_partner) sums.add_pair(column + k * plane, stride, sign);
        });
        for (int word = 0; word < PairSums::WORDS; ++word) {
            uint64 total = sums.words[word];
            for (int gap = 1; gap < WARP; gap *= 2) {
                const uint64 earlier = __shfl_up_sync(ALL_LANES, total, gap);
                if (own % WARP >= gap) total += earlier;
            }
            scanned[word][own] = total;
        }
        __syncthreads();
        if (writes) {  // Each warp was scanned alone, and a window meets two at most.
            PairSums face{};
            if (last > before) face.add(scanned[0] + last, THREADS, 1);
            if (last > before && before >= 0) {
                face.add(scanned[0] + before, THREADS, -1);
                if (before / WARP != last / WARP) face.add(scanned[0] + (before | (WARP - 1)), THREADS, 1);
            }
            for (int word = 0; word < PairSums::WORDS; ++word)
                faces[((word * volumes + volume) * planes + z) * plane + at] = face.words[word];
        }
        __syncthreads();
    }
}

// Adds this direction's measures to `sums`. A thread takes LINE_LENGTH voxels along y.
KERNEL measure_sums(const short* __restrict__ quantized, int volumes, int depth, int height,
                    int width, int first_plane, int planes, int, int radius_y, int, int dy,
                    const uint64* __restrict__ faces, const int* __restrict__ slots, int measures,
                    float* __restrict__ sums) {
    int volume = blockIdx.x * THREADS + threadIdx.x;
    const int x = take_digit(volume, width);
    const int first = take_digit(volume, pieces(height, LINE_LENGTH)) * LINE_LENGTH;
    const int z = take_digit(volume, planes), plane = height * width, layer = volumes * planes * plane;
    if (volume >= volumes) return;
    const short* centres = quantized + (volume * depth + first_plane + z) * plane + x;
    const int origin = (volume * planes + z) * plane + x;

    PairSums window{};
    Slider along_y;
    for (int y = first; y < min(first + LINE_LENGTH, height); ++y) {
        if (centres[y * width] == OUTSIDE) continue;
        along_y.move_to(Starts(y, radius_y, height, dy), [&](int row, int sign) {
            window.add(faces + origin + row * width, layer, sign);
        });
        if (!window.pairs()) continue;
        float* out = sums + origin + y * width;
        window.measure([&](int number, float value) {
            if (slots[number] >= 0) out[slots[number] * layer] += value;
        });
        out[measures * layer] += 1;
    }
}
