"""Handing a kernel to the C++ half, with its names turned into registers and addresses."""

import ctypes
import re
from ctypes import c_bool, c_char_p, c_int, c_int64, c_size_t, c_uint64, c_void_p

from tests.simulated_gpu import ptx
from tests.simulated_gpu.library import library

# These mirror kernel.h and memory.h.
_SPACES = {"param": 0, "shared": 1, "local": 2, "global": 3, "const": 3}
# Roughly how many machine instructions a PTX one becomes, in tenths.
_SLOT_TENTHS = {
    r"ld\.param|cvta|mov|cvt\.[su]\d+\.[su]\d+": 3,
    r"(div|rem)\.[su]32|(div|sqrt|rcp)\.rn.*f64": 140,
    r"(div|rem)\.[su]64": 400,
    r"(div|sqrt|rcp)\.rn.*f32": 90,
    r"mul\.lo\.s64": 30,
}
_REGION_SHIFT, _SHARED_REGION_SHIFT, _REGION_START = 48, 24, 2**23

library.add_variable.argtypes = c_void_p, c_int, c_char_p, c_size_t
library.set_registers.argtypes = c_void_p, c_int, c_void_p, c_int
library.add_instruction.argtypes = (
    c_void_p,
    c_char_p,
    c_int,
    c_bool,
    c_int64,
    c_void_p,
    c_int,
    c_int,
    c_bool,
)


@ctypes.CFUNCTYPE(c_bool, c_char_p, c_char_p, c_void_p)
def _translate(module, name, kernel):
    variables, instructions = ptx.read_kernel(module.decode(), name.decode())
    constants = {"WARP_SZ": 32}
    for region, (symbol, space, initial) in enumerate(variables, start=1):
        shift = _SHARED_REGION_SHIFT if space == "shared" else _REGION_SHIFT
        constants[symbol] = region << shift | _REGION_START
        library.add_variable(kernel, _SPACES[space], initial, len(initial))

    names = dict.fromkeys(name for step in instructions for name in step.operands)
    constants |= {name: ptx.literal(name) for name in names if re.match(r"-?\d", name)}
    guards = [step.guard for step in instructions if step.guard]
    in_order = dict.fromkeys([*ptx.SPECIAL_REGISTERS, *constants, *names, *guards])
    registers = {name: number for number, name in enumerate(in_order)}
    if unknown := [name for name in names if re.match(r"!|%(lanemask|clock|warpid|smid)", name)]:
        raise NotImplementedError(f"the simulated GPU has not been taught the operand {unknown[0]}")
    values = (c_uint64 * len(constants))(*constants.values())
    library.set_registers(kernel, len(registers), values, len(values))

    for opcode, operands, offset, guard, negated in instructions:
        numbers = (c_int * len(operands))(*map(registers.get, operands))
        given = registers.get(guard, -1), negated, offset, numbers, len(numbers)
        library.add_instruction(kernel, opcode.encode(), *given, *_cost_of(opcode))
    return True


def _cost_of(opcode):
    tenths = next((n for pattern, n in _SLOT_TENTHS.items() if re.match(pattern, opcode)), 10)
    return tenths, "f64" in opcode and not opcode.startswith(("ld", "st", "mov", "selp"))


def install():
    c_void_p.in_dll(library, "translate").value = ctypes.cast(_translate, c_void_p).value
