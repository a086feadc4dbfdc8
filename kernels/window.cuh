// A window that slides along one axis, for the kernels of texture maps.

// Along one axis, the voxels of a window whose partner is in it too.
struct Starts {
    int first, stop;

    __device__ Starts(int centre, int radius, int side, int step)
        : first(max(centre - radius, 0) + max(-step, 0)),
          stop(min(centre + radius + 1, side) - max(step, 0)) {}

    __device__ Starts(int first, int stop) : first(first), stop(stop) {}
};

struct Slider {
    Starts held{0, 0};

    __device__ Starts leaving(Starts next) const { return {held.first, min(next.first, held.stop)}; }
    __device__ Starts entering(Starts next) const { return {max(next.first, held.stop), next.stop}; }

    // Calls `change` with each place that leaves and -1, and with each that enters and 1.
    template <typename Change>
    __device__ void move_to(Starts next, Change change) {
        const Starts lost = leaving(next), gained = entering(next);
#pragma unroll 1
        for (int at = lost.first; at < lost.stop; ++at) change(at, -1);
#pragma unroll 1
        for (int at = gained.first; at < gained.stop; ++at) change(at, 1);
        held = next;
    }
};
