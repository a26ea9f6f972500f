"""TensorFlow models: a GraphDef or a SavedModel, as binary or as text."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from tensorpad.core.errors import PadError
from tensorpad.dialects.tensorflow import LIMITS
from tensorpad.models.formats.base import Model, Runner, Site
from tensorpad.models.formats.tensorflow import library, reader, runtime, static_shapes, writer
from tensorpad.models.formats.tensorflow.graph import PADS, Body, Graph, attribute, node_name
from tensorpad.models.formats.tensorflow.storage import FINGERPRINT, Stored
from tensorpad.models.pads import Input, Pad
from tensorpad.models.rules import Rule
from tensorpad.models.steps import Step
from tensorpad.models.worker import WorkerError, isolated

_CANNOT_RUN = "TensorFlow cannot run this Pad"


class TensorflowModel(Model):
    format = "tensorflow"
    runtime = "TensorFlow"
    defects = (
        Rule("warning", _CANNOT_RUN, traits=("overwide",)),
        Rule("warning", _CANNOT_RUN, traits=("negative",)),
    )

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._stored = stored = Stored(path)
        self.files += [stored.file, *stored.companions]
        self.lacks_weights = stored.has_variables and stored.folder is None
        metas = stored.meta_graphs
        self._graphs = [
            Graph(meta.graph_def, meta, "+".join(meta.meta_info_def.tags) if metas[1:] else "")
            for meta in metas
        ] or [Graph(stored.proto)]
        self._bodies = {body: graph for graph in self._graphs for body in graph.bodies}
        self._computed: dict[str, dict[str, NDArray[Any]]] = {}
        self._changed = False
        self._infer({})

    def _infer(self, shapes: Mapping[str, tuple[int, ...]]) -> None:
        if not self._pad_nodes():
            return
        size = self._stored.file.stat().st_size
        with suppress(WorkerError):  # then use the shapes recorded in the file
            found = isolated(static_shapes.infer, self._stored.file, shapes, model_bytes=size)
            for graph, by_function in zip(self._graphs, found, strict=True):
                for name, facts in by_function.items():
                    body = graph.functions.get(name, graph.main)
                    body.shapes, self._computed[body.scope] = facts

    def _pad_nodes(self) -> list[tuple[Body, Any]]:
        return [(b, node) for b in self._bodies for node in b.nodes.values() if node.op in PADS]

    def _read(self, body: Body, node: Any) -> Pad:
        return reader.read_pad(self._bodies[body], body, node, self._computed.get(body.scope, {}))

    def pads(self) -> list[Pad]:
        return [self._read(*place) for place in self._pad_nodes()]

    def node_count(self) -> int:
        return sum(len(body.nodes) for body in self._bodies)

    def inputs(self) -> list[Input]:
        return runtime.inputs(self._stored)

    def fix_shapes(self, shapes: Mapping[str, tuple[int, ...]]) -> None:
        if self._stored.is_saved_model:
            raise PadError("--shape cannot change a SavedModel: export it again with fixed shapes")
        static_shapes.declare_shapes(self._stored.proto, shapes)
        self._infer(shapes)

    def previous(self, pad: Pad) -> Pad | None:
        body, _, source = pad.handle
        node = body.nodes.get(node_name(source))
        if node is None or node.op not in PADS or node.name in body.kept:
            return None
        return self._read(body, node) if len(body.readers[node.name]) == 1 else None

    def as_written(self, pad: Pad) -> Pad | None:
        spec = pad.spec
        if spec is None or any(each.certain for each in LIMITS.problems(spec, pad.shape)):
            return None
        # TensorFlow pads at most rank 6 after merging unpadded axes, and this may exceed that.
        if len(spec.padded_axes) > 2 and spec.rank > 6:
            return None
        traits = frozenset(reader.place_traits(pad.handle.graph, spec))
        return replace(pad, operator=writer.operator_for(spec), traits=traits)

    def can_write(self, step: Step, pad: Pad) -> bool:
        return writer.can_write(step, pad)

    def replace(self, pad: Pad, steps: Sequence[Step]) -> None:
        writer.write_steps(pad.handle, pad, steps)
        self._changed = True

    def save(self, path: Path) -> None:
        for body in self._bodies:
            body.write_back()
        file = self._stored.write(path)
        if self._changed and file.with_name(FINGERPRINT).exists():
            isolated(runtime.write_fingerprint, file.parent, model_bytes=file.stat().st_size)

    def probe(self, pad: Pad, steps: Sequence[Step]) -> bytes:
        graph = library.message_type("GraphDef")()
        x, y = graph.node.add(name="x", op="Placeholder"), graph.node.add(name="y", input=["x"])
        x.attr["dtype"].type = y.attr["T"].type = attribute(pad.handle.node, "T").type or 1
        body = Body("", graph.node)
        writer.write_steps(Site(body, y, "x"), pad, steps)
        body.write_back()
        return bytes(graph.SerializeToString(deterministic=True))

    @staticmethod
    def runner(source: Path | bytes) -> Runner:
        return runtime.runner(source)
