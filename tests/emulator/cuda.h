// What NVRTC gives a kernel file for free, for g++. Only what the kernels use is here.
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <string>
#include <type_traits>
#include <utility>

#include "runtime.h"

#define __global__
#define __device__
#define __launch_bounds__(threads, blocks)
// The gaps between such arrays catch an overrun.
#define __shared__ static __attribute__((aligned(4096)))
#define __syncthreads() emulator::wait_for_block(__LINE__)
#define __syncwarp() emulator::wait_for_warp(__LINE__, true)
#define UNCHECKED __attribute__((no_sanitize("thread", "undefined")))

using emulator::blockIdx;
using emulator::threadIdx;

struct alignas(16) int4 {
    int x, y, z, w;
};
inline int4 make_int4(int x, int y, int z, int w) { return {x, y, z, w}; }
struct alignas(16) uint4 {
    unsigned x, y, z, w;
};
inline unsigned min(unsigned a, unsigned b) { return a < b ? a : b; }
inline int __ffs(int bits) { return __builtin_ffs(bits); }
inline int min(int a, int b) { return a < b ? a : b; }
inline int max(int a, int b) { return a > b ? a : b; }
inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline int __float_as_int(float value) { return __builtin_bit_cast(int, value); }
inline float __int_as_float(int bits) { return __builtin_bit_cast(float, bits); }
inline float __fdividef(float a, float b) { return a / b; }
inline float rsqrtf(float value) { return 1 / sqrtf(value); }
inline int __float2int_rn(float value) {
    if (!(fabsf(value) < 2147483648.0f)) emulator::fail("a float does not fit an int");
    return (int)rintf(value);
}

template <typename T>
UNCHECKED inline T atomicAdd(T* address, std::common_type_t<T> value) {
    static_assert(std::is_same_v<T, int> || std::is_same_v<T, unsigned> ||
                  std::is_same_v<T, unsigned long long>, "floating sums depend on their order");
    emulator::touch(address, sizeof(T), emulator::ATOMIC);
    const T old = *address;
    *address = old + value;
    return old;
}

UNCHECKED inline int atomicMin(int* address, int value) {
    emulator::touch(address, sizeof(int), emulator::ATOMIC);
    const int old = *address;
    *address = value < old ? value : old;
    return old;
}

template <typename T>
inline T __shfl_xor_sync(unsigned lanes, T value, int gap) {
    if (lanes != 0xffffffffu) emulator::fail("only whole warps are emulated");
    return emulator::exchange(value, gap);
}

namespace emulator {

// NumPy's code for a type, after "*" for a pointer or "&" for a pointer to const.
template <typename T>
std::string type_code() {
    if constexpr (std::is_pointer_v<T>) {
        using Element = std::remove_pointer_t<T>;
        return (std::is_const_v<Element> ? "&" : "*") + type_code<std::remove_const_t<Element>>();
    } else {
        const char* kind = std::is_same_v<T, bool> ? "b" : std::is_floating_point_v<T> ? "f"
                           : std::is_signed_v<T>   ? "i" : "u";
        return kind + std::string(1, '0' + sizeof(T));
    }
}

template <typename... Parameters>
const char* signature(void (*)(Parameters...)) {
    static std::string codes;
    codes = ((type_code<Parameters>() + " ") + ...);
    return codes.c_str();
}

template <typename... Parameters, size_t... n>
UNCHECKED void call(void (*kernel)(Parameters...), void** arguments, std::index_sequence<n...>) {
    kernel(*(Parameters*)arguments[n]...);
}

template <typename... Parameters>
UNCHECKED void call(void (*kernel)(Parameters...), void** arguments) {
    call(kernel, arguments, std::index_sequence_for<Parameters...>());
}

}  // namespace emulator

#define EXPORT(kernel)                                                                 \
    extern "C" const char* signature_##kernel() { return emulator::signature(kernel); } \
    extern "C" UNCHECKED void call_##kernel(void** arguments) { emulator::call(kernel, arguments); }
