// The calls of CUDA that describe the devices, load kernels and launch them.
#include <cstring>
#include <optional>
#include <utility>

#include "device.h"

constexpr int CUDA_VERSION = 13000, MOST_THREADS = 1024, MOST_BLOCKS_ALONG_Y_OR_Z = 65535;
constexpr int MAJOR = 9, MINOR = 0, PROCESSORS = 132, SHARED_BYTES = 48 << 10;

static thread_local std::optional<std::vector<ArrayArgument>> announced_arrays;

// What Python calls.
extern "C" {

bool (*translate)(const char* ptx, const char* name, Kernel* kernel);
Costs* (*costs_of)(const char* kernel_name);  // Null while no costs are counted.

void add_variable(Kernel* kernel, Space space, const char* bytes, size_t size) {
    kernel->variables.push_back({space, {bytes, bytes + size}});
}

void set_registers(Kernel* kernel, int count, const uint64_t* constants, int constant_count) {
    kernel->register_count = count;
    kernel->constants.assign(constants, constants + constant_count);
}

void add_instruction(Kernel* kernel, const char* opcode, int guard, bool negated, int64_t offset,
                     const int* operands, int operand_count, int slot_tenths, bool is_float64) {
    Instruction instruction{guard, negated, offset, operand_count, {}, slot_tenths, is_float64};
    std::copy_n(operands, operand_count, instruction.operands);
    decode(opcode, instruction);
    kernel->code.push_back(instruction);
}

// Makes this thread's next launch a strict one.
void announce_arrays(const ArrayArgument* arrays, int count) {
    announced_arrays.emplace(arrays, arrays + count);
}

Status not_supported() { return NOT_SUPPORTED; }
}

template <typename T>
static Status answer(T* place, std::type_identity_t<T> value) {
    *place = value;
    return SUCCESS;
}

// What CuPy calls.
extern "C" {

const char* cudaGetErrorName(Status);

Status cuInit(unsigned) { return SUCCESS; }
Status cuDeviceGetCount(int* count) { return answer(count, DEVICES); }
Status cuCtxGetCurrent(intptr_t* context) { return answer(context, 1 + current_device); }
Status cuCtxGetDevice(int* device) { return answer(device, current_device); }
Status cuGetErrorName(Status status, const char** name) {
    return answer(name, cudaGetErrorName(status));
}
Status cuGetErrorString(Status, const char** text) { return answer(text, "on the simulated GPU"); }
Status cudaGetLastError() { return SUCCESS; }
Status cudaDriverGetVersion(int* version) { return answer(version, CUDA_VERSION); }
Status cudaRuntimeGetVersion(int* version) { return answer(version, CUDA_VERSION); }
Status cudaGetDeviceCount(int* count) { return answer(count, DEVICES); }
Status cudaGetDevice(int* device) { return answer(device, current_device); }
Status cudaSetDevice(int device) {
    return unsigned(device) < DEVICES ? answer(&current_device, device) : INVALID_DEVICE;
}
Status cudaDeviceCanAccessPeer(int* can, int, int) { return answer(can, 0); }

Status cudaDeviceGetAttribute(int* value, int attribute, int) {
    // By their numbers in cudaDeviceAttr. All others are 0.
    static const std::map<int, int> KNOWN = {
        {1, MOST_THREADS}, {5, INT32_MAX},         {8, SHARED_BYTES}, {10, WARP},
        {16, PROCESSORS},  {39, 2 * MOST_THREADS}, {75, MAJOR},       {76, MINOR},
    };
    return answer(value, KNOWN.contains(attribute) ? KNOWN.at(attribute) : 0);
}

// No longer than cudaDeviceProp, in CUDA 12 or 13.
struct Properties {
    char name[256], uuid[16], before_warp_size[36];
    int warp_size;
    char before_major[48];
    int major, minor;
    char rest[600];
};

Status cudaGetDeviceProperties(Properties* properties, int device) {
    return answer(properties, {"simulated GPU", {char(1 + device)}, {}, WARP, {}, MAJOR, MINOR});
}

Status cuModuleLoadData(char** module, const char* ptx) { return answer(module, strdup(ptx)); }

Status cuModuleUnload(char* module) {
    free(module);
    return SUCCESS;
}

Status cuModuleGetFunction(Kernel** kernel, const char* module, const char* name) {
    *kernel = new Kernel{name, current_device};
    return translate(module, name, *kernel) ? SUCCESS : NOT_FOUND;
}

Status cuFuncGetAttribute(int* value, int attribute, Kernel*) {
    return answer(value, attribute ? 0 : MOST_THREADS);
}

Status cuLaunchKernel(Kernel* kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                      unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
                      void* handle, char** arguments, void**) {
    const auto arrays = std::exchange(announced_arrays, std::nullopt);
    const unsigned threads = block_x * block_y * block_z;
    if (!grid_x || !grid_y || !grid_z || grid_x > INT32_MAX ||
        std::max(grid_y, grid_z) > MOST_BLOCKS_ALONG_Y_OR_Z || !threads || threads > MOST_THREADS ||
        shared > SHARED_BYTES)
        return INVALID_VALUE;

    if (taping == REPLAYING) return ++counters.launches, SUCCESS;

    Launch launch{kernel, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared};
    for (const Variable& variable : kernel->variables) {
        if (variable.space != Space::PARAMETER) break;
        const char* argument = *arguments++;
        launch.parameters.emplace_back(argument, argument + variable.bytes.size());
    }
    if (arrays) launch.strict = true, launch.arrays = *arrays;
    Costs* const costs =
        costs_of ? costs_of(kernel->name.c_str()) : nullptr;  // Python, so before the lock.

    std::lock_guard lock(state_lock);
    Stream& stream = Stream::of(handle);
    if (kernel->device != current_device || stream.device != current_device) return INVALID_HANDLE;
    ++counters.launches;
    if (costs) ++costs->launches, costs->blocks += launch.grid[0] * launch.grid[1] * launch.grid[2];
    stream.enqueue([launch = std::move(launch), costs] {
        try {
            execute(launch, costs);
        } catch (const Fault& fault) {
            if (unreported_fault.empty())
                unreported_fault = launch.kernel->name + ": " + fault.what();
        }
    });
    return SUCCESS;
}
}
