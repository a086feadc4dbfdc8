// A kernel as ptx.py hands it over, and the state of the warps that run it.
#pragma once

#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

constexpr int WARP = 32;
using Lanes = uint32_t;  // A bit for each thread of a warp.
constexpr Lanes ALL_LANES = ~0u;

// On a GPU this would crash, hang, or give a wrong result in silence.
struct Fault : std::runtime_error {
    using runtime_error::runtime_error;
};

template <typename Visit>
inline void for_lanes(Lanes lanes, Visit visit) {
    for (; lanes; lanes &= lanes - 1) visit(__builtin_ctz(lanes));
}

struct alignas(64) Register {
    uint64_t lane[WARP];
};

class Memory;

struct Warp {
    Register* registers;
    Memory* memory;
    int number;
    int next[WARP];  // Each lane's next instruction.
    Lanes launched, live, at_block_barrier, awaiting_lanes;
    uint16_t barriers_passed;  // Those of the warp alone.
};

struct Instruction;
using Action = std::function<void(const Instruction&, Warp&, Lanes)>;

// A collective instruction waits for the lanes that its last operand names.
enum class Flow { PLAIN, COLLECTIVE, BRANCH, BLOCK_BARRIER, EXIT };

struct Instruction {
    int guard;  // The register of its predicate, or -1.
    bool negated;
    int64_t offset;  // From the address in its first operand; for a branch, the target.
    int operand_count, operands[8];
    int slot_tenths;  // Roughly how many machine instructions it becomes, times ten.
    bool is_float64;
    Flow flow = Flow::PLAIN;
    Action action;
};

// Gives the instruction its flow and its action. One that is unknown faults when it is reached.
void decode(const std::string& opcode, Instruction& instruction);

enum class Space { PARAMETER, SHARED, LOCAL, GLOBAL };

struct Variable {
    Space space;
    std::vector<char> bytes;  // Dynamic shared memory has none until the launch.
};

// The first registers, in the order of SPECIAL_REGISTERS in ptx.py. Constants follow them.
enum Special { THREAD = 0, BLOCK_SIZE = 3, BLOCK = 6, GRID_SIZE = 9, LANE = 12, SPECIALS };

struct Kernel {
    std::string name;
    int device, register_count;
    std::vector<Variable> variables;  // Its parameters come first.
    std::vector<uint64_t> constants;
    std::vector<Instruction> code;
};

// What is known of an array that a RawKernel is given. arguments.py mirrors this.
struct ArrayArgument {
    int64_t parameter, size, item_size, writable;
};

struct Launch {
    Kernel* kernel;
    unsigned grid[3], block[3], dynamic_shared;
    std::vector<std::vector<char>> parameters;
    bool strict;  // CuPy's own kernels are only held to the device's allocations.
    std::vector<ArrayArgument> arrays;
};

// Each counts what whole warps ask for, except `launches` and `blocks`.
struct Costs {
    uint64_t launches, instructions, bank_conflicts, cache_lines;
    uint64_t blocks, slot_tenths, float64_slot_tenths, shared_passes;
};

// Runs all of the grid, or throws a Fault. `costs` may be null.
void execute(const Launch& launch, Costs* costs);

struct Span {
    uint64_t begin = 0, size = 0;

    bool holds(uint64_t address, uint64_t bytes) const {
        return address - begin < size && address - begin + bytes <= size;
    }
};

// The allocation around an address, if a kernel on this device may use it.
Span allocation_at(uint64_t address, int device);
