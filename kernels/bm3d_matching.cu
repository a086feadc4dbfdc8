// BM3D's block matching. A thread sums one cell's distances, and the four cells of a block meet
// by a shuffle and in shared memory, so a tile of STRIP x STRIP cells matches one block
// fewer each way.

constexpr int SIDE = STRIP * CELL + 2 * HALO;
// Columns are dealt into CELL phases, and rows are padded, so that a warp reads 32 banks.
constexpr int PHASE = SIDE / CELL, PITCH = SIDE + 4;
constexpr int HEATS = CANDIDATES / HEAT;
constexpr int ROUND = 2;  // Heats between two barriers.
constexpr int RANK = (1 << RANK_BITS) - 1;

static_assert(THREADS == STRIP * STRIP && HEATS % ROUND == 0, "one thread for each cell");

__device__ inline int dealt(unsigned x) { return x % CELL * PHASE + x / CELL; }

// `groups` has (slices, rows, columns, GROUP) ranks in `search`, the most alike first. A volume's
// own column is the number of its first group.
KERNEL match_blocks(const int* __restrict__ table, const float* __restrict__ images,
                    const int* __restrict__ search, unsigned short* __restrict__ groups) {
    __shared__ float tile[SIDE * PITCH], halves[ROUND * HEAT][THREADS];
    __shared__ int4 in_tile[2][ROUND * HEAT];  // The columns of a round's candidates, in bytes.
    constexpr int SPAN = (STRIP - 1) * CELL, SHIFTS = CELL / STEP;
    const Volume volume(table);
    const int height = volume.height, width = volume.width;
    int image = volume.block;
    int left = take_digit(image, SHIFTS) * STEP, top = take_digit(image, SHIFTS) * STEP;
    left += take_digit(image, pieces(width - BLOCK + 1, SPAN)) * SPAN;
    top += take_digit(image, pieces(height - BLOCK + 1, SPAN)) * SPAN;

    const float* pixels = images + volume.origin + image * height * width;
    for (int at = threadIdx.x; at < SIDE * SIDE; at += THREADS) {
        const int y = top - HALO + at / SIDE, x = left - HALO + at % SIDE;
        const bool within = (unsigned)y < height && (unsigned)x < width;
        tile[at / SIDE * PITCH + dealt(at % SIDE)] = within ? pixels[y * width + x] : FAR;
    }
    const auto find_candidates = [&](int first) {
        const int n = threadIdx.x / CELL;
        if (n >= ROUND * HEAT || first >= HEATS) return;
        const int* offset = search + 2 * (n % HEAT * HEATS + first + n / HEAT);
        ((int*)in_tile[first / ROUND % 2])[threadIdx.x] =
            (offset[0] * PITCH + dealt(HALO + offset[1] + threadIdx.x % CELL)) * sizeof(float);
    };
    find_candidates(0);
    __syncthreads();

    const int cell_y = threadIdx.x / STRIP, cell_x = threadIdx.x % STRIP;
    const int y = top + cell_y * CELL, x = left + cell_x * CELL;
    const bool warp_has_cell = __any_sync(ALL_LANES, y <= height - CELL);
    const bool has_block =
        cell_y < STRIP - 1 && cell_x < STRIP - 1 && y <= height - BLOCK && x <= width - BLOCK;
    const float* corner = tile + (HALO + cell_y * CELL) * PITCH + cell_x;
    float own[CELL][CELL];
    for (int u = 0; u < CELL; ++u)
        for (int v = 0; v < CELL; ++v) own[u][v] = corner[v * PITCH + dealt(HALO + u)];
    int best[GROUP];
    for (int member = 0; member < GROUP; ++member) best[member] = 0x7fffffff;

    for (int first = 0; first < HEATS; first += ROUND) {
        find_candidates(first + ROUND);
        float upper[ROUND * HEAT] = {};
#pragma unroll
        for (int n = 0; n < ROUND * HEAT; ++n) {
            if (!warp_has_cell) break;
            const int4 found = in_tile[first / ROUND % 2][n];
            const int places[CELL] = {found.x, found.y, found.z, found.w};
            float columns[CELL] = {};
            for (int u = 0; u < CELL; ++u) {
                const float* column = (const float*)((const char*)corner + places[u]);
                for (int v = 0; v < CELL; ++v) {
                    const float difference = own[u][v] - column[v * PITCH];
                    columns[u] = fmaf(difference, difference, columns[u]);
                }
            }
            const float cell = (columns[0] + columns[1]) + (columns[2] + columns[3]);
            halves[n][threadIdx.x] = upper[n] = cell + __shfl_down_sync(ALL_LANES, cell, 1);
        }
        __syncthreads();
        for (int heat = 0; has_block && heat < ROUND; ++heat) {
            int key = 0x7fffffff;
            for (int entrant = 0; entrant < HEAT; ++entrant) {
                const int n = heat * HEAT + entrant;
                const float distance = upper[n] + halves[n][threadIdx.x + STRIP];
                key = min(key, (__float_as_int(distance) & ~RANK) | (entrant * HEATS + first + heat));
            }
#pragma unroll
            for (int member = GROUP - 1; member > 0; --member)
                best[member] = min(best[member], max(best[member - 1], key));
            best[0] = min(best[0], key);
        }
        __syncthreads();
    }

    if (!has_block) return;
    const int rows = (height - BLOCK) / STEP + 1, columns = (width - BLOCK) / STEP + 1;
    unsigned short* group =
        groups + ((int64)volume.own[0] + (image * rows + y / STEP) * columns + x / STEP) * GROUP;
#pragma unroll
    for (int member = 0; member < GROUP; ++member) group[member] = best[member] & RANK;
}
