"""Reading one kernel out of a module of PTX text."""

import re
from typing import NamedTuple

import numpy as np

SPECIAL_REGISTERS = [
    *(f"%{name}.{axis}" for name in ("tid", "ntid", "ctaid", "nctaid") for axis in "xyz"),
    "%laneid",
]

_DECLARATION = re.compile(
    r"\.(?P<space>param|shared|local|global|const)\s(?:\s*\.align\s+\d+)?"
    r"\s*\.[bsuf](?P<bits>\d+)(?:\s+\.\w+|\s+\d+)*"
    r"\s+(?P<name>[\w$]+)(?:\[(?P<length>\d*)\])?(?:\s*=\s*\{?(?P<initial>[^;}]*))?"
)
_STATEMENT = re.compile(
    r"(?P<label>[\w$]+):(?!:)"
    r"|\.loc\s.*|\.[^;]*;"
    r"|(?:@(?P<negated>!?)(?P<guard>\S+)\s+)?(?P<opcode>[a-z][\w.:]*)(?=[\s;])(?P<rest>[^;]*);"
)
_ADDRESS = re.compile(r"\[\s*([^\]+\s]+)\s*(?:\+\s*(-?\w+))?\s*\]")


class Variable(NamedTuple):
    name: str
    space: str
    initial: bytes


class Instruction(NamedTuple):
    opcode: str
    operands: list[str]
    """Flattened. An address, or the whole of a register that is unpacked, comes first."""
    offset: int
    """From that address; for a branch, the number of the target."""
    guard: str | None
    negated: bool


def literal(text):
    """The bits of an integer, or of a float in PTX's hexadecimal form."""
    is_float = text[:2].lower() in ("0f", "0d")
    return int(text[2:], 16) if is_float else int(text.rstrip("U"), 0) % 2**64


def read_kernel(module, name):
    """Its variables, of which the parameters come first, and its instructions."""
    module = re.sub(r"//.*", "", module)
    heading = re.search(rf"\.entry\s+{re.escape(name)}\s*\(([^)]*)\)[^{{]*", module)
    body = _block_at(module, heading.end())
    used = set(re.findall(r"[\w$]+", body))
    of_module = re.findall(r"^\.(?:extern|visible|weak|global|const|shared)\b[^(;]*;", module, re.M)
    others = {
        found["name"]: _variable(found)
        for found in _DECLARATION.finditer("\n".join([*of_module, body]))
        if found["space"] != "param" and found["name"] in used
    }
    parameters = map(_variable, _DECLARATION.finditer(heading[1]))
    return [*parameters, *others.values()], _instructions(body)


def _block_at(text, start):
    depth = 0
    for brace in re.finditer(r"[{}]", text[start:]):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            return text[start : start + brace.end()]
    raise ValueError("the kernel has no closing brace")


def _variable(declaration):
    length = declaration["length"]
    elements = np.zeros(
        1 if length is None else int(length or 0), f"u{int(declaration['bits']) // 8}"
    )
    if declaration["initial"]:
        values = [literal(value.strip()) for value in declaration["initial"].split(",")]
        elements[: len(values)] = np.array(values, np.uint64).astype(elements.dtype)
    return Variable(declaration["name"], declaration["space"], elements.tobytes())


def _instructions(body):
    statements, labels = [], {}
    for statement in _STATEMENT.finditer(f"{body} ret;"):
        if statement["label"]:
            labels[statement["label"]] = len(statements)
        elif statement["opcode"]:
            statements.append(statement)
    return [_instruction(statement, labels) for statement in statements]


def _instruction(statement, labels):
    opcode, rest, offset = statement["opcode"], statement["rest"].strip(), 0
    if opcode.startswith("bra"):
        rest, offset = "", labels[rest]
    elif opcode.startswith(("call", "st.param")):
        opcode, rest = "call", ""  # No kernel of ours calls a function that is not inlined.
    elif address := _ADDRESS.search(rest):
        rest, offset = f"{address[1]}, {rest.replace(address[0], '')}", int(address[2] or "0", 0)
    operands = re.findall(r"[^\s,{}|]+", rest)
    if opcode.startswith("mov") and rest.startswith("{"):
        opcode, operands = opcode.replace("mov", "unpack"), [operands[-1], *operands[:-1]]
    elif opcode.startswith("mov") and "{" in rest:
        opcode = opcode.replace("mov", "pack")
    elif opcode.startswith("setp") and "|" in rest:
        opcode += ".two_results"
    return Instruction(opcode, operands, offset, statement["guard"], bool(statement["negated"]))
