// Gaussian smoothing and the Sobel gradient, both with edges repeated.

constexpr int TILE_HEIGHT = THREADS / WARP;

// A thread's line of voxels along z: a block is a tile of WARP x TILE_HEIGHT such lines.
struct Line {
    int first, stop, top, left, y, x;

    __device__ Line(const Volume& volume, int first_plane, int stop_plane) {
        int block = volume.block;
        left = take_digit(block, pieces(volume.width, WARP)) * WARP;
        top = take_digit(block, pieces(volume.height, TILE_HEIGHT)) * TILE_HEIGHT;
        first = first_plane + block * LINE_LENGTH;
        stop = min(first + LINE_LENGTH, min(stop_plane, volume.depth));
        y = top + threadIdx.x / WARP;
        x = left + threadIdx.x % WARP;
    }
};

__device__ inline float blur(const float* first, int stride) {
    return (first[0] + first[4 * stride]) * GAUSSIAN_FAR +
           (first[stride] + first[3 * stride]) * GAUSSIAN_NEAR +
           first[2 * stride] * GAUSSIAN_MIDDLE;
}

// `smooth` has the shape of `unit`, and only the planes asked for are written.
KERNEL smooth(const int* __restrict__ table, const float* __restrict__ unit, int first_plane,
              int stop_plane, float* __restrict__ smooth) {
    constexpr int ROWS = TILE_HEIGHT + 4, COLUMNS = WARP + 4;
    __shared__ float tile[ROWS * COLUMNS], blurred_rows[ROWS * WARP];
    const Volume volume(table);
    const int depth = volume.depth, height = volume.height, width = volume.width;
    const Line line(volume, first_plane, stop_plane);
    const int64 origin = volume.origin;
    float recent[5] = {};
    for (int z = line.first - 2; z < line.stop + 2; ++z) {
        const float* plane = unit + origin + clamp(z, depth) * height * width;
        for (int at = threadIdx.x; at < ROWS * COLUMNS; at += THREADS) {
            const int y = clamp(line.top - 2 + at / COLUMNS, height);
            tile[at] = plane[y * width + clamp(line.left - 2 + at % COLUMNS, width)];
        }
        __syncthreads();
        for (int at = threadIdx.x; at < ROWS * WARP; at += THREADS)
            blurred_rows[at] = blur(tile + at / WARP * COLUMNS + at % WARP, 1);
        __syncthreads();
        for (int n = 0; n < 4; ++n) recent[n] = recent[n + 1];
        recent[4] = blur(blurred_rows + threadIdx.x, WARP);
        if (z - 2 >= line.first && line.y < height && line.x < width)
            smooth[origin + ((z - 2) * height + line.y) * width + line.x] = blur(recent, 1);
    }
}

// `at(along, u, v)` reads the 3x3x3 neighbourhood, with the derivative's axis first.
template <typename Neighbourhood>
__device__ inline float derivative(Neighbourhood at) {
    const auto rise = [&](int u, int v) { return at(2, u, v) - at(0, u, v); };
    const float corners = rise(0, 0) + rise(0, 2) + rise(2, 0) + rise(2, 2);
    const float edges = rise(0, 1) + rise(1, 0) + rise(1, 2) + rise(2, 1);
    const float sum = corners * SOBEL_CORNER + edges * SOBEL_EDGE + rise(1, 1) * SOBEL_CENTRE;
    return fabsf(sum) < TIE ? 0.0f : sum;
}

// The three results hold only the planes asked for, from where a volume's own column says.
KERNEL sobel(const int* __restrict__ table, const float* __restrict__ smooth, int first_plane,
             int stop_plane, float* __restrict__ magnitude, float* __restrict__ azimuth,
             float* __restrict__ elevation) {
    const Volume volume(table);
    const int depth = volume.depth, height = volume.height, width = volume.width;
    const Line line(volume, first_plane, stop_plane);
    if (line.y >= height || line.x >= width) return;
    float cube[3][3][3] = {};
    for (int z = line.first - 2; z < line.stop; ++z) {
        const float* plane = smooth + volume.origin + clamp(z + 1, depth) * height * width;
        for (int y = 0; y < 3; ++y) {
            for (int x = 0; x < 3; ++x) {
                cube[0][y][x] = cube[1][y][x];
                cube[1][y][x] = cube[2][y][x];
                cube[2][y][x] =
                    plane[clamp(line.y + y - 1, height) * width + clamp(line.x + x - 1, width)];
            }
        }
        if (z < line.first) continue;
        const float gz = derivative([&](int n, int u, int v) { return cube[n][u][v]; });
        const float gy = derivative([&](int n, int u, int v) { return cube[u][n][v]; });
        const float gx = derivative([&](int n, int u, int v) { return cube[u][v][n]; });
        const float in_plane = gx * gx + gy * gy;
        const int64 at = volume.own[0] + ((z - first_plane) * height + line.y) * width + line.x;
        magnitude[at] = sqrtf(in_plane + gz * gz);
        azimuth[at] = atan2f(gy, gx);
        elevation[at] = atan2f(gz, sqrtf(in_plane));
    }
}
