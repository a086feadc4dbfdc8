// The energy and the entropies of a window that slides along y. A block takes 32 lines in one
// direction. Its first warp counts the pairs that enter, while its second takes away those that
// leave: the steps of n log n add up to the same in any order.
// The counters are in shared memory if SHARED_WORDS holds them, and else in `spilled`.

constexpr int PER_WORD = 32 / COUNTER_BITS;
constexpr bool IS_NARROW = PER_WORD == 4;
constexpr int NARROW_SIDE = 2 * NARROW_RADIUS + 1;
constexpr int NARROW_COUNTS = 4 * (NARROW_SIDE - 1) * NARROW_SIDE * NARROW_SIDE;  // of a level
// What rounding may leave of the information between levels that are independent.
constexpr int ROUNDING = 16;

// Of the pairs that one thread has moved.
struct Moved {
    unsigned pairs;
    unsigned twins;  // of two pairs in one cell; those on the diagonal count twice
    uint64 cell_logs, level_logs, sum_logs, difference_logs;
};

// A line's words lie a warp apart, so that it keeps to its own bank. The first 2 * levels count
// sums and differences; narrow counters leave room there for the levels too.
struct Counters {
    unsigned *by_sum, *by_level, *by_cell;
    const unsigned* rises;  // from each n log n to the next

    __device__ Counters(unsigned* words, int levels, const unsigned* steps)
        : by_sum(words),
          by_level(words + (IS_NARROW ? 0 : 2 * levels * WARP)),
          by_cell(words + (IS_NARROW ? 2 : 3) * levels * WARP),
          rises(steps) {}

    __device__ int equal_pairs() const { return *by_sum >> COUNTER_BITS & (1 << COUNTER_BITS) - 1; }

    // Counts one more or one fewer, and gives the count before that.
    template <int SIGN>
    __device__ unsigned move(unsigned* word, int shift, int bits = COUNTER_BITS) const {
        return atomicAdd(word, (unsigned)SIGN << shift) >> shift & (1ULL << bits) - 1;
    }

    template <int SIGN>
    __device__ void move_pair(int one, int other, Moved& moved) const {
        constexpr int LEVEL_SHIFT = IS_NARROW ? 16 : 0;
        const unsigned* steps = rises - (SIGN < 0);
        const int difference = abs(one - other), high = max(one, other);
        const unsigned cell = (unsigned)(high * high + high) / 2 + difference;
        const unsigned in_cell = move<SIGN>(by_cell + cell / PER_WORD * WARP, cell % PER_WORD * COUNTER_BITS);
        moved.pairs += 1;
        moved.twins += (in_cell - (SIGN < 0)) * (difference ? 1 : 2);
        moved.cell_logs += steps[in_cell];
        moved.level_logs += steps[move<SIGN>(by_level + one * WARP, LEVEL_SHIFT, 32)];
        moved.level_logs += steps[move<SIGN>(by_level + other * WARP, LEVEL_SHIFT, 32)];
        moved.sum_logs += steps[move<SIGN>(by_sum + (one + other) * WARP, 0)];
        moved.difference_logs += steps[move<SIGN>(by_sum + difference * WARP, COUNTER_BITS)];
    }

    // The pairs that start in these rows, planes and columns of a volume.
    template <int SIGN>
    __device__ void move_box(const short* volume, int plane, int width, int stride, Starts tall,
                             Starts deep, Starts wide, Moved& moved) const {
        const int columns = wide.stop - wide.first;
#pragma unroll 1
        for (int y = tall.first; y < tall.stop; ++y) {
            const short* ones = volume + (deep.first * plane + y * width + wide.first);
            const short* others = ones + stride;
#pragma unroll 1
            for (int z = deep.first; z < deep.stop; ++z, ones += plane, others += plane) {
                const auto take = [&](int x) {
                    const int one = ones[x], other = others[x];
                    if ((one | other) != OUTSIDE) move_pair<SIGN>(one, other, moved);
                };
#pragma unroll
                for (int x = 0; x < NARROW_SIDE; ++x)
                    if (x < columns) take(x);
#pragma unroll 1
                for (int x = NARROW_SIDE; !IS_NARROW && x < columns; ++x) take(x);
            }
        }
    }
};

// In the order of OF_COUNTS in core/windows.py. A pair of equal levels adds 2 to one cell of the
// matrix, and any other adds 1 to two. Whatever cancels does so in whole numbers.
template <typename Record>
__device__ inline void measure(const Moved& in, const Moved& out, int equal, const int64* logs,
                               Record record) {
    const int pairs = in.pairs - out.pairs;
    if (!pairs) return;
    const auto entropy = [&](int count, int64 own_logs) { return logs[count] - own_logs; };
    const int64 joint =
        entropy(pairs, in.cell_logs - out.cell_logs) + (pairs - equal) * (int64)(1 / LOG_UNIT);
    const int64 both_levels = entropy(2 * pairs, in.level_logs - out.level_logs);
    const float share = 1.0f / pairs, unit = LOG_UNIT * share;
    const float information = both_levels - joint > ROUNDING ? both_levels - joint : 0;
    record(0, (2 * (in.twins - out.twins) + pairs + equal) * share * share / 2);
    record(1, joint * unit);
    record(2, entropy(pairs, in.sum_logs - out.sum_logs) * unit);
    record(3, entropy(pairs, in.difference_logs - out.difference_logs) * unit);
    record(4, both_levels ? -2 * information / both_levels : 0);
    record(5, sqrtf(-expm1f(-2 * information * unit)));
    record(6, 1);
}

// `logs` are in LOG_UNITs. `sums` are in WINDOW_UNITs, so that directions may add in any order.
KERNEL window_counts(const short* __restrict__ quantized, int volumes, int depth, int height,
                     int width, int first_plane, int planes, int levels, int radius_z, int radius_y,
                     int radius_x, const int* __restrict__ directions, int direction_count,
                     const int64* __restrict__ logs,
                     const unsigned* __restrict__ rises, const int* __restrict__ slots, int words,
                     int blocks, unsigned* spilled, int64* sums) {
    __shared__ unsigned kept[SHARED_WORDS * WARP + 1];
    __shared__ unsigned near_rises[IS_NARROW ? NARROW_COUNTS : 1];
    __shared__ Moved taken_away[WARP];
    const int lane = threadIdx.x % WARP;
    const bool adds = threadIdx.x < WARP;
    unsigned* all = SHARED_WORDS ? kept : spilled + (int64)blockIdx.x * words * WARP;
    const Counters counters(all + lane, levels, IS_NARROW ? near_rises : rises);
    if (IS_NARROW) FOR_OWN(count, NARROW_COUNTS) near_rises[count] = rises[count];
    clear_tally(all, words * WARP);

    const int lines = volumes * planes * width, plane = height * width, layer = lines * height;
    for (int job = blockIdx.x; job < pieces(lines, WARP) * direction_count; job += blocks) {
        const int* step = directions + 3 * (job % direction_count);
        int item = job / direction_count * WARP + lane;
        const bool has_line = item < lines;
        const int x = take_digit(item, width);
        int64* out = sums + item * plane + x;
        const int z = first_plane + take_digit(item, planes);
        const short* volume = quantized + item * depth * plane;
        const Starts deep(z, radius_z, depth, step[0]), wide(x, radius_x, width, step[2]);
        const int dy = step[1], stride = step[0] * plane + dy * width + step[2];

        Moved moved{};
        Slider along_y;
        for (int y = 0; y <= height; ++y) {  // The last step empties the counters.
            const bool is_inside = has_line && y < height && volume[z * plane + y * width + x] != OUTSIDE;
            if (is_inside || y == height) {
                const Starts next = is_inside ? Starts(y, radius_y, height, dy) : Starts(height, height);
                if (adds) {
                    counters.move_box<1>(volume, plane, width, stride, along_y.entering(next), deep, wide, moved);
                } else {
                    counters.move_box<-1>(volume, plane, width, stride, along_y.leaving(next), deep, wide, moved);
                }
                along_y.held = next;
            }
            if (!adds) taken_away[lane] = moved;
            __syncthreads();
            const Moved gone = taken_away[lane];
            const int equal = counters.equal_pairs();
            __syncthreads();
            if (!adds || !is_inside) continue;
            measure(moved, gone, equal, logs, [&](int number, float value) {
                if (slots[number] >= 0)
                    add_count(out + slots[number] * layer + y * width, __float2ll_rn(value / (float)WINDOW_UNIT));
            });
        }
    }
}
