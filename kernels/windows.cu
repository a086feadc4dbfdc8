// Haralick's measures of a window that slides along y, from whole-number sums over its pairs.
// A thread takes one line, so a warp reads neighbouring voxels. Its counters are in shared memory
// if SHARED_COUNTERS holds them, and else in `spilled`.

struct Window {
    int levels;
    unsigned short* counters;  // null if no measure needs them
    const int64 *logs, *closenesses;
    int pairs;
    int64 sums, sum_squares, differences, difference_squares, closeness;
    int64 cell_squares, cell_logs, level_logs, sum_logs, difference_logs;

    // Two by two, so that each thread keeps to its own bank.
    __device__ unsigned short& counter(int number) const {
        return counters[(number >> 1) * 2 * THREADS + (number & 1)];
    }

    // Counts one more or one fewer, and gives the change of n log n.
    __device__ int64 move(int number, int sign) {
        const int count = counter(number);
        counter(number) = count + sign;
        return logs[count + sign] - logs[count];
    }

    __device__ void change(int one, int other, int sign) {
        if (one == OUTSIDE || other == OUTSIDE) return;
        const int total = one + other, difference = abs(one - other), high = max(one, other);
        pairs += sign;
        sums += sign * total;
        sum_squares += sign * total * total;
        differences += sign * difference;
        difference_squares += sign * difference * difference;
        closeness += sign * closenesses[difference];
        if (!counters) return;
        const int cell = 4 * levels + high * (high + 1) / 2 + difference;
        // A pair of equal levels adds 2 to one cell, and any other adds 1 to two.
        cell_squares += (2 * sign * counter(cell) + 1) * (difference ? 1 : 2);
        cell_logs += move(cell, sign);
        level_logs += move(levels + one, sign);
        level_logs += move(levels + other, sign);
        sum_logs += move(2 * levels + total, sign);
        difference_logs += move(difference, sign);
    }

    template <typename Record>
    __device__ void measure(Record record) const {
        const double share = 1.0 / pairs, unit = WINDOW_UNIT * share;
        const int64 sum_variance = pairs * sum_squares - sums * sums;
        const int64 contrast = pairs * difference_squares, spread = sum_variance + contrast;
        record(2, spread ? (double)(sum_variance - contrast) / spread : 1);
        record(3, difference_squares * share);
        record(4, closeness * unit);
        record(5, spread * share * share / 4);
        record(6, sums * share + 2);  // The formulas number levels from 1.
        record(8, sum_variance * share * share);
        record(10, (contrast - differences * differences) * share * share);
        if (!counters) return;
        const double entropy = (logs[pairs] - cell_logs) * unit + (pairs - counter(0)) * share;
        const double level_entropy = (logs[2 * pairs] - level_logs) * unit / 2;
        const double information = fmax(2 * level_entropy - entropy, 0.0);
        record(0, cell_squares * share * share / 2);
        record(1, entropy);
        record(7, (logs[pairs] - sum_logs) * unit);
        record(9, (logs[pairs] - difference_logs) * unit);
        record(11, spread ? -information / level_entropy : 0);
        record(12, sqrt(-expm1(-2 * information)));
    }
};

// Along one axis, the voxels of a window whose partner is in it too.
struct Starts {
    int first, stop;

    __device__ Starts(int centre, int radius, int side, int step)
        : first(max(centre - radius, 0) + max(-step, 0)),
          stop(min(centre + radius + 1, side) - max(step, 0)) {}
};

KERNEL window_sums(const short* __restrict__ quantized, int volumes, int depth, int height,
                   int width, int first_plane, int planes, int levels, int radius,
                   const int* __restrict__ directions, const int64* __restrict__ logs,
                   const int64* __restrict__ closenesses, const int* __restrict__ slots,
                   int measures, int counters, int blocks, unsigned short* spilled, float* sums) {
    __shared__ unsigned short kept[SHARED_COUNTERS * THREADS + 2];
    unsigned short* all =
        SHARED_COUNTERS ? kept : spilled + (int64)blockIdx.x * counters * THREADS;
    Window window{levels, counters ? all + 2 * threadIdx.x : nullptr, logs, closenesses};
    for (int number = 0; number < counters; ++number) window.counter(number) = 0;

    const int lines = volumes * planes * width, plane = height * width, layer = lines * height;
    for (int line = blockIdx.x * THREADS + threadIdx.x; line < lines; line += blocks * THREADS) {
        int item = line;
        const int x = take_digit(item, width);
        float* out = sums + item * plane + x;
        const int z = first_plane + take_digit(item, planes);
        const short* volume = quantized + item * depth * plane;
        for (const int* step = directions; step < directions + 3 * DIRECTIONS; step += 3) {
            const Starts deep(z, radius, depth, step[0]), wide(x, radius, width, step[2]);
            const int stride = step[0] * plane + step[1] * width + step[2];
            const auto change_faces = [&](int first, int stop, int sign) {
                for (int y = first; y < stop; ++y)
                    for (int k = deep.first; k < deep.stop; ++k)
                        for (int i = wide.first; i < wide.stop; ++i) {
                            const short* one = volume + k * plane + y * width + i;
                            window.change(one[0], one[stride], sign);
                        }
            };
            int tail = 0, head = 0;
            for (int y = 0; y < height; ++y) {
                if (volume[z * plane + y * width + x] == OUTSIDE) continue;
                const Starts tall(y, radius, height, step[1]);
                change_faces(tail, min(tall.first, head), -1);
                change_faces(max(tall.first, head), tall.stop, 1);
                tail = tall.first, head = tall.stop;
                if (!window.pairs) continue;
                window.measure([&](int number, double value) {
                    if (slots[number] >= 0) out[slots[number] * layer + y * width] += (float)value;
                });
                out[measures * layer + y * width] += 1;
            }
            change_faces(tail, head, -1);
        }
    }
}
