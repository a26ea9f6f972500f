"""The nodes of a graph and of its library's functions, indexed for reading and editing."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from tensorpad.core.errors import PadError
from tensorpad.models.pads import Shape

PADS = frozenset(["Pad", "PadV2", "MirrorPad"])
_COPIES = frozenset(["Identity", "StopGradient", "Snapshot", "Enter", "Switch"])
# Operators that compute widths. They are removed once unused, because an importer would take an
# unread node for an output.
_REMOVABLE = PADS | {
    *("Const", "Identity", "StopGradient", "Snapshot", "Shape", "Size", "Rank", "Cast", "Pack"),
    *("Unpack", "ConcatV2", "Reshape", "StridedSlice", "Slice", "GatherV2", "Transpose", "Fill"),
    *("ExpandDims", "Squeeze", "Tile", "Range", "Neg", "Add", "AddV2", "Sub", "Mul", "FloorDiv"),
    *("FloorMod", "Maximum", "Minimum"),
}
# The operators that call functions, and how many inputs come before the function's arguments.
_CALLS = {"PartitionedCall": 0, "StatefulPartitionedCall": 0, "While": 0, "StatelessWhile": 0}
_CALLS |= dict.fromkeys(["If", "StatelessIf", "Case", "StatelessCase"], 1)


def node_name(reference: str) -> str:
    """Return the node in "node", "node:1", "node:output:0" or "^node"."""
    return reference.removeprefix("^").partition(":")[0]


def attribute(node: Any, name: str) -> Any:
    """Return an attribute, or an empty one. Indexing the map would add it to the node."""
    return node.attr[name] if name in node.attr else node.attr.GetEntryClass()().value


def as_shape(proto: Any) -> Shape | None:
    return None if proto.unknown_rank else tuple(d.size if d.size >= 0 else None for d in proto.dim)


class Body:
    """The main graph, or one function."""

    def __init__(self, scope: str, nodes: Any, function: Any = None) -> None:
        self.scope, self.function, self._list = scope, function, nodes
        self.nodes = {node.name: node for node in nodes}
        if len(self.nodes) < len(nodes):
            raise PadError(f"two nodes of {scope or 'the graph'} have the same name")
        inputs = function.signature.input_arg if function else ()
        self.arguments = {argument.name: index for index, argument in enumerate(inputs)}
        # Nodes that something outside this body refers to by name. They must not be removed.
        self.kept: set[str] = set()
        if function:
            self.kept.update(map(node_name, function.ret.values()), function.control_ret.values())
        self.shapes: dict[str, Shape | None] = {}  # of each Pad's input
        self.has_frames = any(node.op == "Enter" for node in nodes)
        self.readers: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._order = {name: (index, 0) for index, name in enumerate(self.nodes)}
        for node in nodes:
            self.link(node)

    def link(self, node: Any) -> None:
        for name in _needs(node):
            self.readers[name][node.name] += 1

    def unlink(self, node: Any) -> list[str]:
        needs = list(_needs(node))
        for name in needs:
            self.readers[name].pop(node.name, None)
        return needs

    def add_before(self, successor: Any, label: str) -> Any:
        """Return a new node that is named after `successor`, and will be written just before it."""
        name, count = f"{successor.name}/{label}", len(self._list)
        while name in self.nodes or name in self.arguments:
            name += "_"
        self._order[name] = (self._order[successor.name][0] - 1, count)
        self.nodes[name] = node = self._list.add(name=name, device=successor.device)
        return node

    def remove_unread(self, names: list[str]) -> list[str]:
        """Remove these nodes and their sources, if unread. Return their control inputs."""
        controls = []
        while names:
            name = names.pop()
            node = self.nodes.get(name)
            if node and node.op in _REMOVABLE and not self.readers[name] and name not in self.kept:
                waits = [each for each in node.input if each.startswith("^")]
                names += [each for each in self.unlink(node) if f"^{each}" not in waits]
                controls += waits
                del self.nodes[name]
                node.Clear()
        return controls

    def write_back(self) -> None:
        """Put new nodes before their readers, since some importers need that order."""
        last = (len(self._list), 0)
        if len(self._order) > len(self.nodes) or any(rank for _, rank in self._order.values()):
            self._list.sort(key=lambda node: self._order.get(node.name, last))
            del self._list[len(self.nodes) :]
            self.nodes = {node.name: node for node in self._list}

    def origin(self, reference: str) -> str:
        """Return the node or argument whose value `reference` is a copy of."""
        name = node_name(reference)
        for _ in self.nodes:  # a damaged graph may have a cycle
            if name not in self.nodes or self.nodes[name].op not in _COPIES:
                break
            name = node_name(self.nodes[name].input[0])
        return name

    def recorded_shape(self, reference: str) -> Shape | None:
        """Return the shape that the file states for a node's first output."""
        node = self.nodes.get(node_name(reference))
        if node is None or (":" in reference and not reference.endswith(":0")):
            return None
        if node.op == "Placeholder" and "shape" in node.attr:
            return as_shape(node.attr["shape"].shape)
        shapes = attribute(node, "_output_shapes").list.shape
        return as_shape(shapes[0]) if len(shapes) == 1 else None


class Graph:
    """A `GraphDef`, and the `MetaGraphDef` around it if there is one."""

    def __init__(self, proto: Any, meta: Any = None, scope: str = "") -> None:
        self.main = Body(scope, proto.node)
        self.functions = {
            name: Body(f"{scope}/{name}" if scope else name, function.node_def, function)
            for function in proto.library.function
            for name in [function.signature.name]
        }
        self.bodies = [self.main, *self.functions.values()]
        self._objects = meta and meta.object_graph_def
        if meta:
            self.main.kept.update(_named_by(meta))
        self._arguments: dict[tuple[str, int], Any] = {}
        self._callers: defaultdict[str, list[tuple[Body, Any]]] = defaultdict(list)
        for body in self.bodies:
            for node in body.nodes.values():
                for name in self._called_by(node):
                    self._callers[name].append((body, node))

    def constant(self, body: Body, reference: str) -> Any:
        """Return the `TensorProto` that `reference` always holds, or `None`."""
        name = body.origin(reference)
        if name in body.arguments:
            return self._argument(body, body.arguments[name])
        if name not in body.nodes:
            raise PadError(f"the graph is incomplete: it has no node {name!r}")
        node = body.nodes[name]
        return attribute(node, "value").tensor if node.op == "Const" else None

    def _argument(self, body: Body, index: int) -> Any:
        """Return the constant that every caller passes as argument `index`, or `None`.

        That is how a `tf.function` receives a constant that it captured from outside.
        """
        key = (body.scope, index)
        if key not in self._arguments:
            self._arguments[key] = None  # ends the recursion if the function calls itself
            first, *others = list(self._passed(body, index)) or [None]
            self._arguments[key] = first if all(first == other for other in others) else None
        return self._arguments[key]

    def _passed(self, body: Body, index: int) -> Iterator[Any]:
        name = body.function.signature.name
        for caller, node in self._callers[name]:
            skipped = 0 if node.op == name else _CALLS.get(node.op)
            if skipped is None or (node.op.endswith("While") and self._varies(node, index)):
                yield None
            else:
                yield self.constant(caller, node.input[skipped + index])
        # A SavedModel's `tf.function` is also called from Python, with its captured inputs.
        if self._objects and name in self._objects.concrete_functions:
            bound, place = self._objects.concrete_functions[name].bound_inputs, index
            place -= len(body.arguments) - len(bound)
            source = self._objects.nodes[bound[place]].constant.operation if place >= 0 else ""
            yield self.constant(self.main, source) if source else None

    def _varies(self, loop: Any, index: int) -> bool:
        body = self.functions[attribute(loop, "body").func.name]
        result = body.function.ret.get(body.function.signature.output_arg[index].name, "")
        return body.arguments.get(body.origin(result)) != index

    def _called_by(self, node: Any) -> Iterator[str]:
        if node.op in self.functions:
            yield node.op
        for value in node.attr.values() if self.functions else ():
            yield from (each.name for each in (value.func, *value.list.func) if each.name)


def _needs(node: Any) -> Iterator[str]:
    yield from map(node_name, node.input)
    for place in node.attr["_class"].list.s if "_class" in node.attr else ():
        if (name := place.decode().removeprefix("loc:@")) != node.name:
            yield name


def _named_by(meta: Any) -> Iterator[str]:
    for signature in meta.signature_def.values():
        for info in (*signature.inputs.values(), *signature.outputs.values()):
            yield node_name(info.name)
    for collection in meta.collection_def.values():
        yield from map(node_name, collection.node_list.value)
    yield from (saved.constant.operation for saved in meta.object_graph_def.nodes)
