"""MNN models."""

import mmap
import shutil
import struct
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from tensorpad.core.errors import PadError
from tensorpad.models.formats.base import Model, Runner, Site
from tensorpad.models.formats.mnn import reader, runtime, schema, writer
from tensorpad.models.formats.mnn.graph import Graph, Op
from tensorpad.models.formats.mnn.runtime import Fact
from tensorpad.models.formats.mnn.tables import Draft, Table, written
from tensorpad.models.pads import Input, Pad, Shape
from tensorpad.models.steps import Step
from tensorpad.models.worker import WorkerError, isolated

_DTYPES = {code: name for name, (code, _) in schema.DTYPES.items()}


class MnnModel(Model):
    format = "mnn"
    runtime = "MNN"
    defects = reader.DEFECTS

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.files += filter(Path.exists, [_weights_file(path)])
        try:
            self._net = _open(path)
            self._main = Graph(self._net)
            self._subgraphs = list(map(Graph, self._net.tables("subgraphs", schema.SUBGRAPH)))
            self._check_weights()
            self._infer()
        except (struct.error, ValueError) as error:
            if isinstance(error, PadError):
                raise
            raise PadError(f"{path} is truncated, damaged or not an MNN model: {error}") from error

    def _check_weights(self) -> None:
        """Refuse a missing or short weights file. MNN would run without it, and give zeros."""
        file = _weights_file(self.path)
        needed = max(graph.external_bytes() for graph in (self._main, *self._subgraphs))
        if needed and not file.is_file():
            raise PadError(f"the weights file {file} is missing")
        if needed and file.stat().st_size < needed:
            raise PadError(f"the weights file {file} is truncated")

    def _infer(self) -> None:
        """The file holds no shapes but those of the inputs, so MNN works them out."""
        graph = self._main
        tensors = reader.wanted_facts(graph)
        measured, computed = ([graph.names[index] for index in each] for each in tensors)
        inputs = {graph.names[i]: _declared(graph, i).shape or () for i in graph.inputs}
        size = sum(file.stat().st_size for file in self.files)
        found: dict[str, Fact] | None = {}
        with suppress(WorkerError):  # the Pads can be listed without their shapes
            found = isolated(runtime.infer, self.path, inputs, measured, computed, model_bytes=size)
        if found is None:
            raise ValueError("MNN refuses it")
        if any(entry.shape is None for entry in self.inputs()):
            found = {name: fact._replace(shape=None) for name, fact in found.items()}
        graph.facts = {i: found[name] for i, name in enumerate(graph.names) if name in found}

    def pads(self) -> list[Pad]:
        return [
            reader.read_pad(graph, op)
            for graph in (self._main, *self._subgraphs)
            for op in filter(graph.is_pad, graph.operators())
        ]

    def node_count(self) -> int:
        return sum(len(graph.operators()) for graph in (self._main, *self._subgraphs))

    def inputs(self) -> list[Input]:
        graph = self._main
        facts = {graph.names[index]: _declared(graph, index) for index in graph.inputs}
        return [Input(name, fact.shape, fact.dtype or "unknown") for name, fact in facts.items()]

    def fix_shapes(self, shapes: Mapping[str, tuple[int, ...]]) -> None:
        graph = self._main
        for index in graph.inputs:
            if (shape := shapes.get(graph.names[index])) is not None:
                op, declared = graph.producers[index], _declared(graph, index)
                op.new_parameters = _input_parameters(declared._replace(shape=shape))
        graph.changed = True
        self._infer()

    def previous(self, pad: Pad) -> Pad | None:
        return reader.previous(pad)

    def as_written(self, pad: Pad) -> Pad | None:
        if pad.spec is None or pad.mode not in schema.MODES:
            return None
        traits = reader.layout_traits(pad.spec, pad.shape, reader.fact_of(pad.handle).order)
        return replace(pad, traits=frozenset(traits))

    def can_write(self, step: Step, pad: Pad) -> bool:
        return writer.can_write(step, pad)

    def replace(self, pad: Pad, steps: Sequence[Step]) -> None:
        graph, op, source = pad.handle
        site = Site(graph, op, graph.resolved(source))
        if steps or site.output in graph.outputs:
            graph.replace(op, writer.write_steps(site, pad, steps))
        else:
            graph.bypass(op, site.source)

    def save(self, path: Path) -> None:
        with path.open("wb") as file:
            if any(graph.changed for graph in (self._main, *self._subgraphs)):
                fields = dict(self._main.draft().fields)
                if self._subgraphs:
                    fields["subgraphs"] = [graph.draft() for graph in self._subgraphs]
                file.write(written(Draft(schema.NET, fields)))
            file.write(self._net.content)
        if _weights_file(self.path) in self.files:
            shutil.copyfile(_weights_file(self.path), _weights_file(path))

    def probe(self, pad: Pad, steps: Sequence[Step]) -> bytes:
        fact = Fact(
            pad.sizes, pad.dtype or "float32", reader.fact_of(pad.handle).order or schema.NCHW
        )
        source = Op("Input", "x", [], [0], new_parameters=_input_parameters(fact))
        padding = Op("Padding", "y", [0], [1])
        graph = Graph(names=["x", "y"], ops=[source, padding])
        graph.facts[0] = fact
        graph.replace(padding, writer.write_steps(Site(graph, padding, 0), pad, steps))
        return written(graph.draft())

    @staticmethod
    def runner(source: Path | bytes) -> Runner:
        graph = Graph(_open(source))
        inputs = {graph.names[i]: _declared(graph, i).order or schema.NCHW for i in graph.inputs}
        return runtime.runner(source, inputs, [graph.names[index] for index in graph.outputs])


def _open(source: Path | bytes) -> Table:
    if isinstance(source, bytes):
        return Table.root(memoryview(source), schema.NET)
    with source.open("rb") as file:
        content = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    return Table.root(content, schema.NET)


def _weights_file(path: Path) -> Path:
    return path.with_name(f"{path.name}.weight")


def _declared(graph: Graph, index: int) -> Fact:
    op = graph.producers[index]
    sizes = op.parameter(schema.INPUT, "dims", "int32").tolist()
    shape: Shape = tuple(None if size < 0 else size for size in sizes)
    dtype = _DTYPES.get(op.parameter(schema.INPUT, "dtype"))
    # A scalar and an input of unknown rank are stored alike. Assume that the first input is not a
    # scalar, and that the others are.
    unknown_rank = not shape and index == graph.inputs[0]
    return Fact(None if unknown_rank else shape, dtype, op.parameter(schema.INPUT, "dformat"))


def _input_parameters(fact: Fact) -> Draft:
    dims = np.array([-1 if size is None else size for size in fact.shape or ()], np.int32)
    code, _ = schema.DTYPES[fact.dtype or "float32"]
    return Draft(schema.INPUT, {"dims": dims, "dtype": code, "dformat": fact.order})
