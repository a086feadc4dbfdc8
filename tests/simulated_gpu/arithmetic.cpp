// The instructions that compute with numbers and bits, after NVIDIA's "Parallel Thread Execution
// ISA".
#include <bit>

#include "opcode.h"

namespace {

template <typename T>
Action floating(Opcode& opcode) {
    const std::string& name = opcode.name;
    opcode.ignore({"approx", "full"});  // The exact result is within an approximation's bounds.
    if (name == "add") return lanewise(opcode, [](T a, T b) { return a + b; });
    if (name == "sub") return lanewise(opcode, [](T a, T b) { return a - b; });
    if (name == "mul") return lanewise(opcode, [](T a, T b) { return a * b; });
    if (name == "div") return lanewise(opcode, [](T a, T b) { return a / b; });
    if (name == "fma") return lanewise(opcode, [](T a, T b, T c) { return std::fma(a, b, c); });
    if (name == "min") return lanewise(opcode, [](T a, T b) { return a < b || b != b ? a : b; });
    if (name == "max") return lanewise(opcode, [](T a, T b) { return a > b || b != b ? a : b; });
    if (name == "neg") return lanewise(opcode, [](T a) { return -a; });
    if (name == "abs") return lanewise(opcode, [](T a) { return std::fabs(a); });
    if (name == "rcp") return lanewise(opcode, [](T a) { return 1 / a; });
    if (name == "sqrt") return lanewise(opcode, [](T a) { return std::sqrt(a); });
    if (name == "rsqrt") return lanewise(opcode, [](T a) { return 1 / std::sqrt(a); });
    if (name == "ex2") return lanewise(opcode, [](T a) { return std::exp2(a); });
    if (name == "lg2") return lanewise(opcode, [](T a) { return std::log2(a); });
    if (name == "copysign")
        return lanewise(opcode, [](T sign, T a) { return std::copysign(a, sign); });
    return {};
}

template <typename T>
Action product(Opcode& opcode) {
    using Long = std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>;
    using Huge = std::conditional_t<std::is_signed_v<T>, __int128, unsigned __int128>;
    const auto perhaps_added = [&](auto multiply) {
        if (opcode.name == "mul") return lanewise(opcode, multiply);
        return lanewise(opcode, [=](T a, T b, uint64_t c) { return multiply(a, b) + c; });
    };
    // A register's reader ignores the bits above its type.
    if (opcode.take("lo") || opcode.take("wide"))
        return perhaps_added([](T a, T b) { return Long(a) * b; });
    if (opcode.take("hi"))
        return perhaps_added([](T a, T b) { return T(Huge(a) * b >> 8 * sizeof(T)); });
    return {};
}

template <typename T>
Action integer(Opcode& opcode) {
    const std::string& name = opcode.name;
    if (name == "mul" || name == "mad") return product<T>(opcode);
    if (name == "add") return lanewise(opcode, [](uint64_t a, uint64_t b) { return a + b; });
    if (name == "sub") return lanewise(opcode, [](uint64_t a, uint64_t b) { return a - b; });
    if (name == "neg") return lanewise(opcode, [](uint64_t a) { return -a; });
    if (name == "abs") return lanewise(opcode, [](T a) { return a < 0 ? T(-a) : a; });
    if (name == "min") return lanewise(opcode, [](T a, T b) { return a < b ? a : b; });
    if (name == "max") return lanewise(opcode, [](T a, T b) { return a > b ? a : b; });
    if (name != "div" && name != "rem") return {};
    return [remainder = name == "rem"](const Instruction& instruction, Warp& warp, Lanes lanes) {
        const auto operand = [&](int n) { return warp.registers[instruction.operands[n]].lane; };
        for_lanes(lanes, [&](int lane) {
            const T a = operand(1)[lane], b = operand(2)[lane];
            if (b == 0) throw Fault("an integer division by zero");
            const T quotient = std::is_signed_v<T> && b == T(-1) ? -a : a / b;
            operand(0)[lane] = remainder ? a - quotient * b : quotient;
        });
    };
}

inline uint64_t low_bits(unsigned count) { return count < 64 ? (1ull << count) - 1 : ~0ull; }

template <typename T>
Action bitwise(Opcode& opcode) {
    using Unsigned = std::make_unsigned_t<T>;
    constexpr unsigned BITS = 8 * sizeof(T);
    const std::string& name = opcode.name;
    if (name == "shl")
        return lanewise(opcode, [](uint64_t a, uint32_t by) { return by < BITS ? a << by : 0; });
    if (name == "shr")
        return lanewise(opcode, [](T a, uint32_t by) { return T(by < BITS ? a >> by : -(a < 0)); });
    if (name == "popc") return lanewise(opcode, [](Unsigned a) { return std::popcount(a); });
    if (name == "clz") return lanewise(opcode, [](Unsigned a) { return std::countl_zero(a); });
    if (name == "bfind")
        return lanewise(opcode, [from_top = opcode.take("shiftamt")](T a) {
            const int width = std::bit_width(Unsigned(a < 0 ? ~a : a));
            return width && from_top ? int(BITS) - width : width - 1;
        });
    if (name == "brev")
        return lanewise(opcode, [](Unsigned a) {
            uint64_t reversed = 0;
            for (unsigned bit = 0; bit < BITS; ++bit) reversed = reversed << 1 | (a >> bit & 1);
            return reversed;
        });
    if (name == "bfe")
        return lanewise(opcode, [](T a, uint8_t start, uint8_t length) {
            const uint64_t field =
                uint64_t(start < BITS ? a >> start : -(a < 0)) & low_bits(length);
            const bool negative = std::is_signed_v<T> && field & ~(low_bits(length) >> 1);
            return negative ? field | ~low_bits(length) : field;
        });
    if (name == "bfi")
        return lanewise(opcode, [](uint64_t field, uint64_t a, uint8_t start, uint8_t length) {
            return start < BITS
                       ? (a & ~(low_bits(length) << start)) | (field & low_bits(length)) << start
                       : a;
        });
    return {};
}

Action logic(Opcode& opcode) {
    const std::string& name = opcode.name;
    if (name == "and") return lanewise(opcode, [](uint64_t a, uint64_t b) { return a & b; });
    if (name == "or") return lanewise(opcode, [](uint64_t a, uint64_t b) { return a | b; });
    if (name == "xor") return lanewise(opcode, [](uint64_t a, uint64_t b) { return a ^ b; });
    if (name == "not") return lanewise(opcode, [](uint64_t a) { return ~a; });
    if (name == "shf" && opcode.take("wrap"))
        return lanewise(opcode, [left = opcode.take("l"), right = opcode.take("r")](
                                    uint32_t low, uint32_t high, uint32_t by) {
            const uint64_t both = uint64_t(high) << 32 | low;
            return right ? both >> by % 32 : both << by % 32 >> 32;
        });
    if (name == "prmt")
        return lanewise(opcode, [](uint32_t low, uint32_t high, uint32_t choices) {
            uint32_t result = 0;
            for (int place = 0; place < 32; place += 8, choices >>= 4) {
                const int8_t byte = (uint64_t(high) << 32 | low) >> choices % 8 * 8;
                result |= uint32_t(uint8_t(choices & 8 ? byte >> 7 : byte)) << place;
            }
            return result;
        });
    return {};
}

}  // namespace

Action arithmetic(Opcode& opcode) {
    if (Action action = logic(opcode)) return action;
    if (opcode.type()[0] == 'f')
        return with_float(opcode.type(), [&]<typename T>(T) { return floating<T>(opcode); });
    return with_integer(opcode.type(), [&]<typename T>(T) {
        const Action action = integer<T>(opcode);
        return action ? action : bitwise<T>(opcode);
    });
}
