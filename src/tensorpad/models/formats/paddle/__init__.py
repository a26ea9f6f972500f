"""Paddle inference models: `.json` and `.pdmodel` programs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tensorpad.models.formats.base import Model, Runner, Site
from tensorpad.models.formats.paddle import reader, runtime, storage, writer
from tensorpad.models.formats.paddle.program import PADS, Type
from tensorpad.models.pads import Input, Pad
from tensorpad.models.rules import Rule
from tensorpad.models.steps import Fill, Gather, Step

_CANNOT_RUN = "Paddle cannot run this Pad"


class PaddleModel(Model):
    format = "paddle"
    runtime = "Paddle Inference"
    defects = (
        Rule("warning", _CANNOT_RUN, modes=("reflect",), traits=("overwide",)),
        Rule("warning", _CANNOT_RUN, operators=("pad",), traits=("negative",)),
    )

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        file = storage.program_file(path)
        self._program = storage.read_program(file)
        self.files += [file, *storage.companions(file)]

    def pads(self) -> list[Pad]:
        found, seen = [], Counter[str]()
        for op in self._program.ops(*PADS):
            pad = reader.read_pad(self._program, op)
            seen[pad.label] += 1  # a `.pdmodel` may write one variable several times
            count = seen[pad.label]
            found.append(pad if count == 1 else replace(pad, name=f"{pad.name}#{count}"))
        return found

    def node_count(self) -> int:
        return len(self._program.operators())

    def inputs(self) -> list[Input]:
        program, found = self._program, []
        for op in program.ops("feed", "data"):
            dtype, shape = program.types[op.outputs[0]]
            name = program.attribute(op, "name") or op.outputs[0]
            found.append(Input(str(name), shape, dtype or "unknown"))
        return found

    def previous(self, pad: Pad) -> Pad | None:
        program, last, source = pad.handle
        op = program.feeding_pad(source)
        stays_put = op and op.block is last.block and op.source not in program.reassigned
        return reader.read_pad(program, op) if stays_put else None

    def as_written(self, pad: Pad) -> Pad | None:
        operator = pad.spec and writer.operator_for(pad.spec, pad)
        traits = pad.all_traits()
        if not operator or (pad.mode == "reflect" and "overwide" in traits):
            return None
        if "fill_beyond_float32" in traits and self._program.suffix == ".pdmodel":
            return None
        return replace(pad, operator=operator, traits=frozenset())

    def can_write(self, step: Step, pad: Pad) -> bool:
        return None not in step.shape if isinstance(step, Fill) else not isinstance(step, Gather)

    def replace(self, pad: Pad, steps: Sequence[Step]) -> None:
        writer.write_steps(pad.handle, pad, steps)

    def save(self, path: Path) -> None:
        storage.write(self._program, self.path, path)

    def probe(self, pad: Pad, steps: Sequence[Step]) -> tuple[str, bytes]:
        dtype = pad.dtype or "float32"
        program = self._program.of_one_op(Type(dtype, pad.sizes), Type(dtype, pad.output_shape))
        (op,) = program.ops("assign")
        writer.write_steps(Site(program, op, op.source), pad, steps)
        return program.suffix, program.serialize()

    @staticmethod
    def runner(source: Path | tuple[str, bytes]) -> Runner:
        return runtime.runner(source)
