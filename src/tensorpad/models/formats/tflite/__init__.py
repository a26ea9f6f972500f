"""TFLite models."""

import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ai_edge_litert import schema_py_generated as schema

from tensorpad.core.errors import PadError
from tensorpad.models.formats.base import Change, Model, Runner, Site
from tensorpad.models.formats.tflite import evaluation, folds, reader, runtime, storage, writer
from tensorpad.models.formats.tflite.graph import Graph, text
from tensorpad.models.pads import Input, Pad
from tensorpad.models.rules import Rule
from tensorpad.models.steps import Fill, Gather, Slice, Step

_MIRRORED_TYPES = ("float32", "int8", "uint8", "int16", "int32", "int64")


class TfliteModel(Model):
    format = "tflite"
    runtime = "LiteRT"
    defects = (
        Rule("refused", "LiteRT takes no negative width", traits=("negative",)),
        Rule(
            "refused",
            "LiteRT takes no reflection wider than the axis",
            operators=("MIRROR_PAD",),
            traits=("overwide",),
        ),
    )

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._file = storage.TfliteFile(path)
        model = self._file.model
        self._graphs = [Graph(model, index) for index in range(len(model.subgraphs))]

    def pads(self) -> list[Pad]:
        return [pad for graph in self._graphs for pad in reader.read_pads(graph)]

    def node_count(self) -> int:
        return sum(len(graph.operators()) for graph in self._graphs)

    def inputs(self) -> list[Input]:
        found = [
            _input(name, self._graphs[0], index) for name, index in self._main_inputs().items()
        ]
        for signature in self._file.model.signatureDefs or ():
            if signature.subgraphIndex:
                graph, key = self._graphs[signature.subgraphIndex], text(signature.signatureKey)
                ends = signature.inputs or ()
                found += [_input(f"{key}/{text(e.name)}", graph, e.tensorIndex) for e in ends]
        return found

    def _main_inputs(self) -> dict[str, int]:
        main = self._graphs[0]
        names = runtime.unique_names([text(main.tensors[index].name) for index in main.inputs])
        return dict(zip(names, main.inputs, strict=True))

    def fix_shapes(self, shapes: Mapping[str, tuple[int, ...]]) -> None:
        inputs = self._main_inputs()
        for name in shapes.keys() - inputs.keys():
            raise PadError(f"only the first signature's inputs can be fixed, not {name!r}")
        by_index = {inputs[name]: shape for name, shape in shapes.items()}
        evaluation.fix_shapes(self._graphs[0], self.path, by_index)

    def previous(self, pad: Pad) -> Pad | None:
        return folds.previous(pad)

    def fold(self, pad: Pad, accepts: Callable[[Pad], bool]) -> Change | None:
        return folds.fold(pad)

    def as_written(self, pad: Pad) -> Pad | None:
        if pad.spec is None or pad.spec.rank > writer.MAX_RANK or "requantizes" in pad.traits:
            return None
        mirror = pad.mode in reader.MIRRORS and pad.dtype in _MIRRORED_TYPES
        if pad.mode != "constant" and not mirror:
            return None
        return replace(
            pad, operator=writer.native_operator(pad), traits=reader.shape_traits(pad.shape)
        )

    def can_write(self, step: Step, pad: Pad) -> bool:
        if "requantizes" in pad.traits or (isinstance(step, Fill) and None in step.shape):
            return False
        if isinstance(step, Gather):
            return pad.dtype in _MIRRORED_TYPES
        return not isinstance(step, Slice) or len(step.shape) <= writer.MAX_RANK

    def replace(self, pad: Pad, steps: Sequence[Step]) -> None:
        graph, operator, source = pad.handle
        site = Site(graph, operator, graph.resolved(source))
        # The scales differ, so the Pad cannot just be bypassed. A slice copies the bytes unchanged,
        # as the Pad did.
        if not steps and "requantizes" in pad.traits:
            steps = [Slice(0, (), pad.sizes or ())]
        if steps or site.output in graph.outputs:
            graph.replace(operator, writer.write_steps(site, pad, steps))
        else:
            graph.bypass(operator, site.source)

    def save(self, path: Path) -> None:
        if any(graph.changed for graph in self._graphs):
            self._file.save(path, self._graphs)
        else:
            shutil.copyfile(self.path, path)

    def probe(self, pad: Pad, steps: Sequence[Step]) -> bytes:
        graph = pad.handle.graph.blank(pad.handle.output, pad.sizes, pad.output_shape)
        site = Site(graph, schema.OperatorT(0, [0], [1]), 0)
        return storage.excerpt(graph, writer.write_steps(site, pad, steps), [0], [1])

    def node_names(self, pad: Pad) -> list[str]:
        graph, last, source = pad.handle
        operators = [last]
        for operator in operators:  # grows, for a Pad that is built from several operators
            moved = operator.inputs[: None if graph.kind(operator) == "CONCATENATION" else 1]
            operators += [graph.producers[i] for i in moved if i != source and i in graph.producers]
        return [text(graph.tensors[operator.outputs[0]].name) for operator in operators]

    @staticmethod
    def runner(source: Path | bytes) -> Runner:
        return runtime.runner(source)


def _input(name: str, graph: Graph, index: int) -> Input:
    return Input(
        name, graph.shape(index), graph.dtype(index), graph.quantization(index) is not None
    )
