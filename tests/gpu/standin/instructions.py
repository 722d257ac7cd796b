"""The C for one PTX instruction, other than those that steer a thread.

Every register is a u64 that holds bits, and an instruction's type says how to read them. Opcodes
are matched whole, so a modifier that is not modelled is refused.
"""

import re

from .ptx import REGISTER

_INTEGERS = ["s16", "s32", "s64", "u16", "u32", "u64"]
_BITS = ["b16", "b32", "b64"]
_FLOATS = ["f32", "f64"]
_FLOAT = r"(?P<type>f32|f64)"
_ANY = r"(?P<type>[bsu](?:8|16|32|64)|f32|f64)"
_SPACE = r"(?:\.(?P<space>global|shared|local|const|param))?"
_SPECIAL = re.compile(r"%(tid|ntid|ctaid|nctaid)\.([xyz])")
_LITERAL = re.compile(r"-?(?:0[xX][0-9a-fA-F]+|\d+)U?")

# An operation, the types that it takes, and its result. The sources a to c are read as the
# instruction's type, and B to D as u32, as shifts and predicates are. W is the type twice as wide.
_FORMULAS = [
    ("add", _INTEGERS, "{a} + {b}"),
    ("sub", _INTEGERS, "{a} - {b}"),
    ("neg", _INTEGERS + _FLOATS, "-{a}"),
    ("selp", _INTEGERS + _FLOATS + _BITS, "{C} ? {a} : {b}"),
    ("mul.lo", _INTEGERS, "{a} * {b}"),
    ("mul.hi", _INTEGERS, "({W}){a} * {b} >> {bits}"),
    ("mad.lo", _INTEGERS, "{a} * {b} + {c}"),
    ("div", _INTEGERS, "{b} ? ({W}){a} / {b} : ({W})JUNK_BITS"),
    ("rem", _INTEGERS, "{b} ? ({W}){a} % {b} : ({W})JUNK_BITS"),
    ("abs", _INTEGERS, "{a} < 0 ? -{a} : {a}"),
    ("min", _INTEGERS, "{a} < {b} ? {a} : {b}"),
    ("max", _INTEGERS, "{a} > {b} ? {a} : {b}"),
    # Without .rn the assembler may fuse these, so their results are not known, and are refused.
    ("add.rn", _FLOATS, "{a} + {b}"),
    ("sub.rn", _FLOATS, "{a} - {b}"),
    ("mul.rn", _FLOATS, "{a} * {b}"),
    ("div.rn", _FLOATS, "{a} / {b}"),
    ("rcp.rn", _FLOATS, "1 / {a}"),
    ("fma.rn", _FLOATS, "fma({a}, {b}, {c})"),
    ("sqrt.rn", _FLOATS, "sqrt({a})"),
    ("abs", _FLOATS, "fabs({a})"),
    ("min", _FLOATS, "fmin({a}, {b})"),
    ("max", _FLOATS, "fmax({a}, {b})"),
    ("copysign", _FLOATS, "copysign({b}, {a})"),
    ("and", [*_BITS, "pred"], "{a} & {b}"),
    ("or", [*_BITS, "pred"], "{a} | {b}"),
    ("xor", [*_BITS, "pred"], "{a} ^ {b}"),
    ("not", _BITS, "~{a}"),
    ("not", ["pred"], "!{a}"),
    ("shl", _BITS, "({W}){a} << ({B} < {bits} ? {B} : {bits})"),
    ("shr", _BITS + _INTEGERS, "({W}){a} >> ({B} < {bits} ? {B} : {bits})"),
    ("shf.l.wrap", ["b32"], "joined({a}, {b}) << ({c} & 31) >> 32"),
    ("shf.r.wrap", ["b32"], "joined({a}, {b}) >> ({c} & 31)"),
    ("shf.l.clamp", ["b32"], "joined({a}, {b}) << ({c} < 32 ? {c} : 32) >> 32"),
    ("shf.r.clamp", ["b32"], "joined({a}, {b}) >> ({c} < 32 ? {c} : 32)"),
    ("bfe", ["u32", "u64"], "unsigned_field({a}, {B}, {C})"),
    ("bfe", ["s32", "s64"], "signed_field({a}, {B}, {C})"),
    ("bfi", ["b32", "b64"], "with_field({a}, {b}, {C}, {D})"),
    ("prmt", ["b32"], "permuted(joined({a}, {b}), {c})"),
    ("clz", ["b32", "b64"], "leading_zeros({a}) - (64 - {bits})"),
    ("popc", ["b32", "b64"], "__builtin_popcountll({a})"),
]
_FORMULA_OF = {f"{name}.{type}": formula for name, types, formula in _FORMULAS for type in types}
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_UNSIGNED_COMPARISONS = {"lo": "lt", "ls": "le", "hi": "gt", "hs": "ge"}
_ROUNDINGS = {"rni": "rint", "rzi": "trunc", "rmi": "floor", "rpi": "ceil"}
_ATOMICS = {"or": "|", "and": "&", "xor": "^", "add": "+"}


class UnknownInstruction(Exception):
    pass


class Translator:
    def __init__(self, addresses):
        self._addresses = addresses

    def statement(self, opcode, operands):
        if opcode in _FORMULA_OF:
            return self._formula(_FORMULA_OF[opcode], opcode.rpartition(".")[2], *operands)
        for pattern, method in _METHODS.items():
            if match := re.fullmatch(pattern, opcode):
                return method(self, *operands, **match.groupdict())
        raise UnknownInstruction

    def bits(self, operand):
        if REGISTER.fullmatch(operand.removeprefix("!")):
            return operand
        if operand in self._addresses:
            return self._addresses[operand]
        if match := _SPECIAL.fullmatch(operand):
            return f"self->{match[1]}.{match[2]}"
        if operand.startswith(("0f", "0F", "0d", "0D")):
            return f"0x{operand[2:]}ull"
        if _LITERAL.fullmatch(operand):
            return f"{int(operand.removesuffix('U'), 0) % 2**64}ull"
        raise UnknownInstruction

    def _read(self, operand, type):
        return f"read_{type}({self.bits(operand)})"

    def _write(self, target, type, value):
        if target == "_":
            return ""
        if not REGISTER.fullmatch(target):
            raise UnknownInstruction
        return f"{target} = bits_of_{type}({value});"

    def _formula(self, formula, type, target, *sources):
        names = {} if type == "pred" else {"bits": int(type[1:]), "W": _wider(type)}
        for letter, source in zip("abcd", sources, strict=False):
            names[letter] = self._read(source, type)
            names[letter.upper()] = self._read(source, "u32")
        return self._write(target, type, formula.format(**names))

    def _multiply_wide(self, target, a, b, addend="0", *, type):
        wide = _wider(type)
        product = f"({wide}){self._read(a, type)} * {self._read(b, type)}"
        return self._write(target, wide, f"{product} + {self._read(addend, wide)}")

    def _compare(self, target, a, b, *, test, unordered, type):
        a, b = self._read(a, type), self._read(b, type)
        result = f"{a} {_COMPARISONS[_UNSIGNED_COMPARISONS.get(test, test)]} {b}"
        if type.startswith("f"):
            result = f"isunordered({a}, {b}) ? {int(bool(unordered))} : {result}"
        return self._write(target, "pred", result)

    def _is_nan(self, target, a, b, *, test, type):
        unordered = f"isunordered({self._read(a, type)}, {self._read(b, type)})"
        return self._write(target, "pred", unordered if test == "nan" else f"!{unordered}")

    def _move(self, target, source, *, type):
        """A vector on either side packs or unpacks, with the lowest part first."""
        type = type.replace("f", "b")
        targets, sources = _elements(target), _elements(source)
        if len(targets) == len(sources) == 1:
            return self._write(target, type, self._read(source, type))
        width = int(type[1:]) // max(len(targets), len(sources))
        if len(sources) > 1:
            parts = [self._read(part, f"b{width}") for part in sources]
            packed = " | ".join(f"(u64){part} << {i * width}" for i, part in enumerate(parts))
            return self._write(target, type, packed)
        return " ".join(
            self._write(part, f"b{width}", f"{self.bits(source)} >> {i * width}")
            for i, part in enumerate(targets)
        )

    def _convert(self, target, source, *, to, type, rounding=None, saturate=None):
        value = self._read(source, type)
        if rounding:
            value = f"{_ROUNDINGS[rounding]}({value})"
        if saturate or (rounding and to[0] in "su"):
            bits, signed = int(to[1:]), to[0] == "s"
            low, high = f"-((s128){int(signed)} << {bits - 1})", f"((s128)1 << {bits - signed}) - 1"
            value = f"clamped({f'whole({value})' if rounding else value}, {low}, {high})"
        return self._write(target, to, value)

    def _convert_address(self, target, source, *, to, space):
        base = "0" if space == "global" else f"{space}_space.base"
        return self._write(target, "u64", f"{self.bits(source)} {'-' if to else '+'} {base}")

    def _pointer(self, address, space, type, count):
        """Declares `at`, which the compiler must really read or write for ASan to check it."""
        base, _, offset = address.strip("[]").partition("+")
        place = f"{self.bits(base.strip())} + {self.bits(offset.strip() or '0')}"
        element = type.replace("f", "b")
        arguments = f"{place}, {count} * sizeof({element})"
        if space in (None, "global"):
            return f"volatile {element} *at = in_memory(global_space, {arguments});"
        return f"volatile {element} *at = in_window({space}_space, {arguments});"

    def _load(self, target, address, *, space, type):
        targets = _elements(target)
        loads = [
            self._write(part, type.replace("f", "b"), f"at[{i}]") for i, part in enumerate(targets)
        ]
        return " ".join([self._pointer(address, space, type, len(targets)), *loads])

    def _store(self, address, source, *, space, type):
        sources = [self._read(part, type.replace("f", "b")) for part in _elements(source)]
        stores = [f"at[{i}] = {value};" for i, value in enumerate(sources)]
        return " ".join([self._pointer(address, space, type, len(sources)), *stores])

    def _atomic(self, target, address, source, *, space, operation, type):
        """Threads take turns, so nothing comes between the load and the store."""
        new = f"old {_ATOMICS[operation]} {self._read(source, type)}"
        update = f"{type} old = *at; *at = {new}; {self._write(target, type, 'old')}"
        return f"{self._pointer(address, space, type, 1)} {update}"


def _wider(type):
    return f"{type[0].replace('b', 'u')}{2 * int(type[1:])}"


def _elements(operand):
    return [part.strip() for part in operand.strip("{}").split(",")]


_WHOLE = r"[su](?:8|16|32|64)"
_REAL = r"(?:f16|f32|f64)"
_METHODS = {
    r"(?:mul|mad)\.wide\.(?P<type>[su](?:16|32))": Translator._multiply_wide,
    rf"setp\.(?P<test>eq|ne|[lg][te]|l[os]|h[is])(?P<unordered>u)?\.{_ANY}": Translator._compare,
    rf"setp\.(?P<test>nan|num)\.{_FLOAT}": Translator._is_nan,
    r"mov\.(?P<type>[bsuf](?:16|32|64)|pred)": Translator._move,
    rf"cvt(?P<saturate>\.sat)?\.(?P<to>{_WHOLE})\.(?P<type>{_WHOLE})": Translator._convert,
    rf"cvt(?:\.rn)?\.(?P<to>{_REAL})\.(?P<type>{_WHOLE}|{_REAL})": Translator._convert,
    r"cvt\.rn\.(?P<to>bf16)\.(?P<type>f32)": Translator._convert,
    rf"cvt\.(?P<rounding>r[nzmp]i)\.(?P<to>{_WHOLE}|f32|f64)\.{_FLOAT}": Translator._convert,
    r"cvta(?P<to>\.to)?\.(?P<space>global|shared|local|const|param)\.u64": (
        Translator._convert_address
    ),
    rf"ld(?:\.volatile)?{_SPACE}(?:\.nc)?(?:\.v[248])?\.{_ANY}": Translator._load,
    rf"st(?:\.volatile)?{_SPACE}(?:\.v[248])?\.{_ANY}": Translator._store,
    rf"atom{_SPACE}\.(?P<operation>or|and|xor|add)\.(?P<type>[bsu](?:32|64))": Translator._atomic,
}
