// Put in front of every kernel file. Names in capitals that are not defined in a file come from
// gpuvoltex/backends/cuda/launch.py, which takes them from where the CPU loops do.
// Grids have one dimension, because the other two stop at 65,535 blocks.

typedef long long int64;
typedef unsigned long long uint64;

// Asking for 512 threads on a processor allows 128 registers, where ptxas would else spill for more.
#define KERNEL extern "C" __global__ void __launch_bounds__(THREADS, 512 / THREADS)

constexpr int WARP = 32;
[[maybe_unused]] constexpr int WARPS = THREADS / WARP;
constexpr unsigned ALL_LANES = 0xffffffffu;

// Takes the lowest digit off a block's number, in a base of `count`.
__device__ inline int take_digit(int& number, int count) {
    const int digit = number % count;
    number /= count;
    return digit;
}

__device__ inline int pieces(int length, int piece) { return (length - 1) / piece + 1; }

__device__ inline int clamp(int index, int length) { return min(max(index, 0), length - 1); }

// CuPy compiles with -ftz=true, which would take a volume's tiniest float32 values for zero. That
// option does not reach inline PTX.
template <typename Voxel>
__device__ inline Voxel exact(Voxel value) { return value; }

__device__ inline double exact(float value) {
    double widened;
    asm("cvt.f64.f32 %0, %1;" : "=d"(widened) : "f"(value));
    return widened;
}

// The volume of a batch that this block works on. Volumes of any shapes lie end to end, and
// `VolumeTable` in launch.py lists them: their count, the length of a row, and then the rows.
struct Volume {
    int number;
    int block;     // among those of this volume
    int64 origin;  // of its voxels, in the batch
    int depth, height, width;
    const int* own;  // the further columns that this kernel was given

    __device__ explicit Volume(const int* table) {
        const int* rows = table + 2;
        const int columns = table[1];
        number = 0;
        for (int beyond = table[0]; beyond - number > 1;) {
            const int middle = (number + beyond) / 2;
            const bool has_begun = rows[middle * columns] <= blockIdx.x;
            number = has_begun ? middle : number;
            beyond = has_begun ? beyond : middle;
        }
        const int* row = rows + number * columns;
        block = blockIdx.x - row[0];
        origin = row[1];
        depth = row[2], height = row[3], width = row[4];
        own = row + 5;
    }

    __device__ int size() const { return depth * height * width; }

    __device__ int side(int axis) const { return axis == 0 ? depth : axis == 1 ? height : width; }

    __device__ int axis_stride(int axis) const {
        return axis == 0 ? height * width : axis == 1 ? width : 1;
    }

    // The step in memory of a direction (dz, dy, dx).
    __device__ int stride(const int* direction) const {
        return (direction[0] * height + direction[1]) * width + direction[2];
    }

    __device__ void share_strides(const int* directions, int count, int* strides) const {
        if (threadIdx.x < DIRECTIONS)
            strides[threadIdx.x] = threadIdx.x < count ? stride(directions + 3 * threadIdx.x) : 0;
        __syncthreads();
    }
};

// A block's share of `size` elements. `rest` has the higher digits of the block's number.
struct Chunk {
    int first, stop, rest;

    __device__ Chunk(int block, int size, int length = CHUNK) {
        first = take_digit(block, pieces(size, length)) * length;
        stop = first + min(length, size - first);
        rest = block;
    }
};

typedef double Partial[WARPS];

#define FOR_OWN(index, size) for (int index = threadIdx.x; index < (size); index += THREADS)

// Combines every thread's value in a fixed order, and gives each thread the result.
template <typename Combine>
__device__ inline double block_reduce(double value, Partial& partial, Combine combine) {
    for (int gap = WARP / 2; gap > 0; gap /= 2)
        value = combine(value, __shfl_xor_sync(ALL_LANES, value, gap));
    if (threadIdx.x % WARP == 0) partial[threadIdx.x / WARP] = value;
    __syncthreads();
    value = partial[0];
    for (int warp = 1; warp < WARPS; ++warp) value = combine(value, partial[warp]);
    __syncthreads();
    return value;
}

__device__ inline double block_sum(double value, Partial& partial) {
    return block_reduce(value, partial, [](double a, double b) { return a + b; });
}

__device__ inline double block_min(double value, Partial& partial) {
    return block_reduce(value, partial, [](double a, double b) { return fmin(a, b); });
}

__device__ inline double block_max(double value, Partial& partial) {
    return block_reduce(value, partial, [](double a, double b) { return fmax(a, b); });
}

// Writes the sum over the block of each of these.
template <int TERMS>
__device__ inline void write_sums(const double (&terms)[TERMS], double* out, Partial& partial) {
#pragma unroll
    for (int n = 0; n < TERMS; ++n) {
        const double sum = block_sum(terms[n], partial);
        if (threadIdx.x == 0) out[n] = sum;
    }
}

// Blocks count in 32 bits, the only width that shared memory adds natively, and merge into 64.
__device__ inline void clear_tally(unsigned* tally, int size) {
    for (int bin = threadIdx.x; bin < size; bin += THREADS) tally[bin] = 0;
    __syncthreads();
}

__device__ inline void add_count(int64* total, int64 count) {
    if (count) atomicAdd((uint64*)total, (uint64)count);
}

__device__ inline void merge_tally(const unsigned* tally, int size, int64* totals) {
    __syncthreads();
    for (int bin = threadIdx.x; bin < size; bin += THREADS) add_count(totals + bin, tally[bin]);
}

// A matrix whose first cells, as many as fit, are counted in shared memory.
struct Tally {
    unsigned* shared;
    int size;
    int64* totals;

    __device__ Tally(unsigned* room, int capacity, int64* matrix, int cells)
        : shared(room), size(min(capacity, cells)), totals(matrix) {
        clear_tally(shared, size);
    }

    __device__ void add(int cell, unsigned amount) const {
        if (cell < size) {
            atomicAdd(shared + cell, amount);
        } else {
            add_count(totals + cell, amount);
        }
    }

    __device__ void merge() const { merge_tally(shared, size, totals); }
};
