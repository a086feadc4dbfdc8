// The instructions that convert numbers, and those that compare them.
#include <limits>

#include "opcode.h"

namespace {

template <typename Make>
Action with_convertible(const std::string& type, Make make) {
    return type == "f16" ? make(_Float16()) : with_number(type, make);
}

template <typename To, typename From>
Action convert(Opcode& opcode, bool to_whole) {
    if constexpr (std::is_integral_v<From>) {
        return lanewise(opcode, [](From value) { return To(value); });
    } else if constexpr (std::is_integral_v<To>) {
        return lanewise(opcode, [](From value) {
            constexpr To LEAST = std::numeric_limits<To>::min(),
                         GREATEST = std::numeric_limits<To>::max();
            const double whole = std::nearbyint(double(value));
            return whole >= double(GREATEST) ? GREATEST
                   : whole <= double(LEAST)  ? LEAST
                   : whole == whole          ? To(whole)
                                             : To(0);
        });
    } else if (opcode.take("sat")) {
        return lanewise(opcode, [](From value) {
            return To(value > 1 ? 1 : value > 0 ? value : 0);
        });
    } else {
        return lanewise(opcode, [=](From value) {
            return To(to_whole ? std::nearbyint(double(value)) : value);
        });
    }
}

// A comparison is the set of outcomes for which it holds.
enum Outcome { LESS = 1, EQUAL = 2, GREATER = 4, UNORDERED = 8 };

int take_outcomes(Opcode& opcode) {
    static const std::pair<std::string, int> COMPARISONS[] = {
        {"lt", LESS},
        {"le", LESS | EQUAL},
        {"gt", GREATER},
        {"ge", GREATER | EQUAL},
        {"lo", LESS},
        {"ls", LESS | EQUAL},
        {"hi", GREATER},
        {"hs", GREATER | EQUAL},
        {"eq", EQUAL},
        {"ne", LESS | GREATER},
        {"num", LESS | EQUAL | GREATER},
        {"nan", UNORDERED},
    };
    for (const auto& [name, outcomes] : COMPARISONS) {
        if (opcode.take(name)) return outcomes;
        if (opcode.take(name + "u")) return outcomes | UNORDERED;
    }
    return 0;
}

template <typename T>
Action compare(Opcode& opcode) {
    const uint64_t outcomes = take_outcomes(opcode);
    const uint64_t truth =
        opcode.types[0] == "f32" && opcode.name == "set" ? to_register(1.0f) : ~0ull;
    return lanewise(opcode, [=](T a, T b) {
        const uint64_t outcome = a < b ? LESS : a == b ? EQUAL : a > b ? GREATER : UNORDERED;
        return outcome & outcomes ? truth : 0;
    });
}

template <typename T>
Action classify(Opcode& opcode) {
    if (opcode.take("finite")) return lanewise(opcode, [](T a) { return std::isfinite(a); });
    if (opcode.take("infinite")) return lanewise(opcode, [](T a) { return std::isinf(a); });
    return opcode.take("notanumber") ? lanewise(opcode, [](T a) { return a != a; }) : Action();
}

}  // namespace

Action conversion(Opcode& opcode, bool to_whole) {
    if (opcode.types.size() != 2) return {};
    return with_convertible(opcode.types[0], [&]<typename To>(To) {
        return with_convertible(opcode.types[1], [&]<typename From>(From) {
            return convert<To, From>(opcode, to_whole);
        });
    });
}

Action comparison(Opcode& opcode) {
    if (opcode.name == "testp")
        return with_float(opcode.type(), [&]<typename T>(T) { return classify<T>(opcode); });
    return with_convertible(opcode.type(), [&]<typename T>(T) { return compare<T>(opcode); });
}
