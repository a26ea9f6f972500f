"""An interpreter for the PTX of a launch, which checks each access for bounds and alignment.

All threads run side by side as the entries of NumPy arrays. It knows the instructions that our
kernels compile to, and raises on any other: threads share nothing, so there are no barriers.
"""

import ctypes
import operator
import re
from collections import Counter
from functools import cache, reduce
from typing import NamedTuple

import ml_dtypes
import numpy as np

_FLOATS = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32, "f64": np.float64}
_ARITHMETIC = {
    "add": operator.add,
    "sub": operator.sub,
    "neg": operator.neg,
    "abs": np.abs,
    "min": np.minimum,
    "max": np.maximum,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "not": operator.invert,
}
WARP = 32
_SAMPLE = 512
_UNWRITTEN = 0x5A5A5A5A5A5A5A5A


class Instruction(NamedTuple):
    line: int
    guard: str | None
    name: str
    modifiers: list[str]
    operands: list[str]


class Buffer:
    """Memory that a kernel may touch. Two writes to one byte could race, so they must agree."""

    def __init__(self, address, size, is_target=False):
        self.address, self.size = address, size
        self.bytes = np.frombuffer((ctypes.c_char * size).from_address(address), np.uint8)
        self.written = np.zeros(size, bool) if is_target else None

    def write(self, places, values):
        before = self.written[places]
        assert (self.bytes[places] == values)[before].all(), "two writes disagree"
        self.bytes[places], self.written[places] = values, True
        assert (self.bytes[places] == values).all(), "two threads disagree"


@cache
def parse(ptx):
    """Return the instructions of the kernel, and the place of each label among them."""
    code, labels, is_inside = [], {}, False
    for number, line in enumerate(ptx.splitlines(), 1):
        text = line.partition("//")[0].strip()
        if text.startswith("$L__func_end"):
            break
        if text.endswith(":"):
            labels[text[:-1]] = len(code)
        is_inside |= text == "{"
        for statement in text.split(";")[:-1] if is_inside else ():
            if found := re.fullmatch(r"[{\s]*(?:@(\S+)\s+)?([a-z][\w.:]*)\s*(.*)", statement):
                guard, (name, *modifiers) = found[1], found[2].split(".")
                operands = re.findall(r"\{.*?\}|\[.*?\]|[^,\s]+", found[3])
                code.append(Instruction(number, guard, name, modifiers, operands))
    return code, labels


def execute(launched, buffers):
    """Run every thread of a launch on `buffers`, and require it to write the whole target."""
    width, rounds = launched.grid
    rounds, columns, lanes = np.indices((rounds, width, launched.threads)).reshape(3, -1)
    _Threads(launched, columns, rounds, lanes, buffers).run()
    assert all(one.written is None or one.written.all() for one in buffers), "a byte is unwritten"


def count_lines(launched, columns):
    """Return how often the warps in these columns of the grid pass each line of the PTX.

    No branch depends on data, so no buffers are needed. A large grid is estimated from a sample.
    """
    total = len(columns) * launched.grid[1]
    sample = np.random.default_rng(0).choice(total, min(total, _SAMPLE), replace=False)
    rounds, places = np.divmod(sample.repeat(launched.threads), len(columns))
    lanes = np.tile(np.arange(launched.threads), len(sample))
    threads = _Threads(launched, columns[0] + places, rounds, lanes, None)
    threads.run()
    return Counter({line: count * total / len(sample) for line, count in threads.passes.items()})


def _bits(kind):
    return 1 if kind == "pred" else int(re.search(r"\d+", kind)[0]) * (2 if "x2" in kind else 1)


def _as_words(values):
    return (values.view(f"u{values.itemsize}") if values.dtype.kind in "fV" else values).astype(
        "u8"
    )


def _names(operand):
    return [name.strip() for name in operand.strip("{}").split(",")]


class _Threads:
    def __init__(self, launched, columns, rounds, lanes, buffers):
        self.code, self.labels = parse(launched.kernel.asm["ptx"])
        self.parameters, self.buffers, self.passes = launched.parameters, buffers, Counter()
        start = {"%ctaid.x": columns, "%ctaid.y": rounds, "%tid.x": lanes}
        start["warp"] = np.arange(len(lanes)) // WARP
        self.registers = {name: values.astype("u8") for name, values in start.items()}
        self.count = len(lanes)

    def run(self):
        """Threads that diverge at a branch continue as separate groups with their own registers."""
        waiting = [(0, self.registers, self.count)]
        while waiting:
            place, self.registers, self.count = waiting.pop()
            warps = len(np.unique(self.registers["warp"]))
            while True:
                line, guard, name, modifiers, operands = self.code[place]
                self.passes[line] += warps
                place += 1
                self.active = guard and self.read(guard, "pred")
                if name == "ret":
                    assert guard is None
                    break
                if name != "bra":
                    with np.errstate(all="ignore"):
                        self.step(name, modifiers, *operands)
                elif guard is None or self.active.all():
                    place = self.labels[operands[0]]
                elif self.active.any():
                    waiting.append((self.labels[operands[0]], *self.only(self.active)))
                    waiting.append((place, *self.only(~self.active)))
                    break

    def only(self, chosen):
        return {name: values[chosen] for name, values in self.registers.items()}, int(chosen.sum())

    def read(self, operand, kind):
        if operand[0] == "!":
            return ~self.read(operand[1:], kind)
        if operand[0] == "{":
            names = _names(operand)
            bits = _bits(kind) // len(names)
            pieces = [
                self.read(n, f"u{bits}").astype("u8") << i * bits for i, n in enumerate(names)
            ]
            words = reduce(operator.or_, pieces)
        elif (words := self.registers.get(operand)) is None:
            if operand[0] == "%":
                number = _UNWRITTEN
            elif operand[:2] in ("0f", "0d"):
                number = int(operand[2:], 16)
            else:
                number = int(operand.rstrip("U"), 0) % 2**64
            words = np.full(self.count, number, "u8")
        if kind == "pred":
            return (words & 1).astype(bool)
        size = _bits(kind) // 8
        dtype = _FLOATS.get(kind, f"i{size}" if kind[0] == "s" else f"u{size}")
        return words.astype(f"u{size}").view(dtype)

    def write(self, name, values):
        words = _as_words(values)
        if self.active is not None:
            words = np.where(self.active, words, self.read(name, "u64"))
        self.registers[name] = words

    def step(self, name, modifiers, *operands):
        kind = modifiers[-1]
        if name in ("ld", "st"):
            self.access(name == "st", modifiers, *operands)
        elif name == "mov" and operands[0][0] == "{":
            names, whole = _names(operands[0]), self.read(operands[1], kind)
            for one, piece in zip(
                names,
                whole.view(f"u{whole.itemsize // len(names)}").reshape(self.count, -1).T,
                strict=True,
            ):
                self.write(one, piece)
        else:
            self.write(operands[0], self.compute(name, modifiers, operands[1:]))

    def compute(self, name, modifiers, operands):
        kind = modifiers[-1]
        if name == "selp":
            *choices, condition = operands
            return np.where(self.read(condition, "pred"), *[self.read(c, kind) for c in choices])
        values = [self.read(operand, kind) for operand in operands]
        if name in ("mov", "cvta"):
            return values[0]
        if name in _ARITHMETIC:
            assert set(modifiers[:-1]) <= {"rn"}, modifiers
            return _ARITHMETIC[name](*values)
        if name == "setp":
            assert len(modifiers) == 2, modifiers
            return getattr(operator, modifiers[0])(*values)
        if name == "cvt":
            return _converted(values, modifiers[-2])
        if name in ("mul", "mad"):
            product = _product(modifiers[0], *values[:2])
            if name == "mul":
                return product
            return product + self.read(operands[2], f"{kind[0]}{product.itemsize * 8}")
        if name in ("shl", "shr"):
            by = np.minimum(self.read(operands[1], "u32"), 64).astype(values[0].dtype)
            return values[0] << by if name == "shl" else values[0] >> by
        if name == "bfe":
            whole, start, length = values
            return whole << _bits(kind) - start - length >> _bits(kind) - length
        pair = values[0].astype("u8") | values[1].astype("u8") << 32
        if name == "shf" and modifiers[1] == "wrap":
            by = values[2] & 31
            return (pair >> by if modifiers[0] == "r" else pair << by >> 32).astype("u4")
        if name == "prmt" and len(modifiers) == 1 and not (values[2] & 0x8888).any():
            picks = [(pair >> 8 * (values[2] >> 4 * i & 7) & 255) << 8 * i for i in range(4)]
            return reduce(operator.or_, picks)
        raise NotImplementedError(".".join([name, *modifiers]))

    def access(self, is_store, modifiers, *operands):
        names, (space, *_, kind) = _names(operands[is_store]), modifiers
        base, _, offset = operands[not is_store].strip("[ ]").partition("+")
        size, offset = _bits(kind) // 8, int(offset or 0)
        if space == "param":
            value = self.parameters[int(base.rpartition("_")[2])] >> 8 * offset
            self.write(names[0], self.read(str(value), kind))
            return
        assert space == "global", space
        active = np.ones(self.count, bool) if self.active is None else self.active
        if self.buffers is None or not active.any():
            return
        total = size * len(names)
        addresses = self.read(base.strip(), "s64")[active] + offset
        assert not (addresses % total).any(), "a misaligned access"
        if is_store:
            data = np.stack([self.read(n, f"u{size * 8}")[active] for n in names], 1).view("u1")
        else:
            data = np.empty((len(addresses), total), "u1")
        is_served = np.zeros(len(addresses), bool)
        for buffer in self.buffers:
            starts = addresses - buffer.address
            inside = (starts >= 0) & (starts + total <= buffer.size) & ~is_served
            places = starts[inside, None] + np.arange(total)
            if not is_store and buffer.written is None:
                data[inside] = buffer.bytes[places]
            elif is_store and buffer.written is not None:
                buffer.write(places, data[inside])
            else:
                continue
            is_served |= inside
        assert is_served.all(), "an access out of bounds"
        for name, column in () if is_store else zip(names, data.view(f"u{size}").T, strict=True):
            loaded = np.zeros(self.count, column.dtype)
            loaded[active] = column
            self.write(name, loaded.view(f"i{size}") if kind[0] == "s" else loaded)


def _converted(values, kind):
    if kind.endswith("x2"):
        high, low = (_as_words(one.astype(_FLOATS[kind[:-2]])) for one in values)
        return high << 16 | low
    sign = "i" if kind[0] == "s" else "u"
    return values[0].astype(_FLOATS.get(kind, f"{sign}{_bits(kind) // 8}"))


def _product(half, one, other):
    if half == "lo":
        return one * other
    if one.itemsize == 8:  # NumPy has no wider integer
        return (one.astype(object) * other.astype(object) >> 64).astype(one.dtype)
    whole = one.astype(f"{one.dtype.kind}{one.itemsize * 2}") * other
    return whole if half == "wide" else (whole >> one.itemsize * 8).astype(one.dtype)
