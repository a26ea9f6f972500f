"""An index over ONNX's protobuf messages, so that an edit need not scan the whole graph.

The messages are kept, and whatever is not edited is written back exactly as it was read.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import onnx

from tensorpad.core.errors import PadError
from tensorpad.models.formats.onnx.static_info import UNKNOWN, Fact, from_type, to_type

MAX_DEPTH = 24  # of subgraphs, and of calls; protobuf itself stops at about 32 subgraphs
STANDARD = ("", "ai.onnx")
PADS = ("Pad", "com.microsoft.Pad")


@dataclass(eq=False, slots=True)
class Value:
    name: str
    scope: "Scope"
    producer: "Node | None" = None
    tensor: onnx.TensorProto | None = None  # an initializer
    declared: Fact = UNKNOWN
    fact: Fact = UNKNOWN
    is_input: bool = False
    is_output: bool = False
    readers: dict["Node", None] = field(default_factory=dict, repr=False)

    @property
    def sole_reader(self) -> "Node | None":
        return next(iter(self.readers)) if len(self.readers) == 1 and not self.is_output else None

    def made_by(self, *operators: str) -> "Node | None":
        return self.producer if self.producer and self.producer.op in operators else None


@dataclass(eq=False, slots=True)
class Node:
    """`inputs` and `outputs` overrule the names in `proto` until the graph is written."""

    proto: onnx.NodeProto = field(repr=False)
    op: str  # outside the standard domain it has the domain as a prefix
    scope: "Scope"
    inputs: list[Value | None]
    outputs: list[Value | None]
    subgraphs: Sequence["Scope"] = ()
    successors: list["Node"] | None = None  # the nodes in its place, once it is replaced
    origin: "Node | None" = None  # for a new node, the original one that it replaces
    modes: tuple[str, ...] = ()  # for a Pad in a function, the modes that its callers pass
    # Set by `causes` and `unfolded`, on the Pads of the original file.
    traits: frozenset[str] = frozenset()
    why_dynamic: str = ""
    why_not_constant: str = ""

    @property
    def name(self) -> str:
        node = self.origin or self
        return str(node.proto.name or next(filter(None, node.proto.output), node.op))

    @property
    def output(self) -> Value:
        if not self.outputs or self.outputs[0] is None:
            raise PadError(f"a node of the type {self.op} has no output")
        return self.outputs[0]

    @property
    def source(self) -> Value:
        if not self.inputs or self.inputs[0] is None:
            raise PadError(f"the {self.op} {self.name} has no input")
        return self.inputs[0]

    def input(self, index: int) -> Value | None:
        return self.inputs[index] if index < len(self.inputs) else None

    def constant(self, index: int) -> Any:
        value = self.input(index)
        return value.fact.constant if value else None

    def attribute(self, name: str, default: Any = None) -> Any:
        return attribute(self.proto, name, default)

    @property
    def has_references(self) -> bool:
        """Whether the callers of its function set any of its attributes."""
        return any(entry.ref_attr_name for entry in self.proto.attribute)


def attribute(proto: onnx.NodeProto, name: str, default: Any = None) -> Any:
    for entry in proto.attribute:
        if entry.name == name and not entry.ref_attr_name:
            value = onnx.helper.get_attribute_value(entry)
            return value.decode() if isinstance(value, bytes) else value
    return default


class Scope:
    """A graph, a subgraph or the body of a function."""

    def __init__(
        self,
        graph: "Graph",
        proto: onnx.GraphProto | onnx.FunctionProto,
        label: str = "",
        owner: Node | None = None,
    ) -> None:
        self.graph, self.proto, self.label, self.owner = graph, proto, label, owner
        self.parent = parent = owner.scope if owner else None
        self.in_function: bool = parent.in_function if parent else bool(label)
        self.depth: int = parent.depth + 1 if parent else 0
        if self.depth > MAX_DEPTH:
            raise PadError(f"subgraphs are nested more than {MAX_DEPTH} deep")
        root = proto if isinstance(proto, onnx.FunctionProto) else graph.proto
        self.opsets: dict[str, int] = parent.opsets if parent else _opsets(root.opset_import)
        self.opset = self.opsets.get("", 0)
        self.values: dict[str, Value] = {}
        self.edited = False
        self.removed: set[str] = set()
        self.stated: dict[str, Fact] = {}  # shapes to declare
        graph.scopes.append(self)
        self._declare_inputs()
        self.nodes = [self._declare(node) for node in proto.node]
        for node in self.nodes:
            self._connect(node)
        outputs = [output if isinstance(output, str) else output.name for output in proto.output]
        self.outputs = [self._find(name) for name in outputs]
        for value in self.outputs:
            value.is_output = True
        for info in (*proto.value_info, *proto.output):
            if not isinstance(info, str) and (known := self.values.get(info.name)):
                known.declared = known.declared.completed_by(from_type(info.type))

    def _declare_inputs(self) -> None:
        self.inputs = []
        for entry in self.proto.input:
            value = self._define(entry if isinstance(entry, str) else entry.name)
            value.declared = UNKNOWN if isinstance(entry, str) else from_type(entry.type)
            value.is_input = True
            self.inputs.append(value)
        if isinstance(self.proto, onnx.GraphProto):
            for tensor in self.proto.initializer:
                (self.values.get(tensor.name) or self._define(tensor.name)).tensor = tensor
            for sparse in self.proto.sparse_initializer:
                value = self.values.get(sparse.values.name) or self._define(sparse.values.name)
                value.declared = Fact(sparse.values.data_type, tuple(sparse.dims))

    def _define(self, name: str, producer: Node | None = None) -> Value:
        if name in self.values:
            raise PadError(f"the model defines the value {name!r} twice")
        self.graph.names.add(name)
        value = self.values[name] = Value(name, self, producer)
        return value

    def _declare(self, proto: onnx.NodeProto) -> Node:
        op = proto.op_type if proto.domain in STANDARD else f"{proto.domain}.{proto.op_type}"
        node = Node(proto, str(op), self, [], [])
        node.outputs = [self._define(name, node) if name else None for name in proto.output]
        self.graph.names.add(proto.name)
        return node

    def _connect(self, node: Node) -> None:
        self.graph.link(node, [self._find(name) if name else None for name in node.proto.input])
        for entry in node.proto.attribute:
            if entry.type in (entry.GRAPH, entry.GRAPHS):
                label = f"{self.label}/{node.name}.{entry.name}".removeprefix("/")
                bodies = [entry.g] if entry.HasField("g") else entry.graphs
                scopes = (Scope(self.graph, body, label, node) for body in bodies)
                node.subgraphs = [*node.subgraphs, *scopes]

    def _find(self, name: str) -> Value:
        scope: Scope | None = self
        while scope:
            if value := scope.values.get(name):
                return value
            scope = scope.parent
        raise PadError(f"the model reads the value {name!r}, which nothing defines")

    def hides(self, value: Value) -> bool:
        """Whether the name of `value` is shadowed in this scope, or in one between the two."""
        if self is value.scope or self.parent is None:
            return False
        return value.name in self.values or self.parent.hides(value)

    def model_of(self, graph: onnx.GraphProto) -> onnx.ModelProto:
        """Return a model of `graph` alone, with this scope's opsets."""
        domains = {"", *(node.domain for node in graph.node)}
        opsets = [onnx.helper.make_opsetid(d, v) for d, v in self.opsets.items() if d in domains]
        ir_version = max(self.graph.proto.ir_version, 4)
        return onnx.ModelProto(ir_version=ir_version, opset_import=opsets, graph=graph)

    def live_nodes(self) -> Iterator[Node]:
        pending = self.nodes[::-1]
        while pending:
            node = pending.pop()
            if node.successors is None:
                yield node
            else:
                pending += node.successors[::-1]

    def write_back(self) -> None:
        protos = [named(node.proto, node.inputs, node.outputs) for node in self.live_nodes()]
        del self.proto.node[:]
        self.proto.node.extend(protos)
        _drop_named(self.proto.value_info, self.removed | self.stated.keys())
        outputs = {info.name: info for info in self.proto.output if not isinstance(info, str)}
        for name, fact in self.stated.items():
            if name not in self.removed:
                info = outputs[name] if name in outputs else self.proto.value_info.add(name=name)
                info.type.CopyFrom(to_type(fact))
        if isinstance(self.proto, onnx.GraphProto):
            _drop_named(self.proto.initializer, self.removed)


class Graph:
    """All scopes of a model."""

    def __init__(self, proto: onnx.ModelProto) -> None:
        self.proto = proto
        self.scopes: list[Scope] = []
        self.names: set[str] = set()
        self._suffixes: Counter[str] = Counter()
        self.main = Scope(self, proto.graph)
        self.functions = {
            (body.domain, body.name, body.overload): Scope(
                self, body, ":".join(filter(None, (f"{body.domain}.{body.name}", body.overload)))
            )
            for body in proto.functions
        }

    def pads(self) -> list[Node]:
        return [node for scope in self.scopes for node in scope.live_nodes() if node.op in PADS]

    def fresh_name(self, stem: str) -> str:
        name = stem
        while name in self.names:
            self._suffixes[stem] += 1
            name = f"{stem}_{self._suffixes[stem]}"
        self.names.add(name)
        return name

    def link(self, node: Node, inputs: Iterable[Value | None]) -> None:
        node.inputs = list(inputs)
        for value in filter(None, node.inputs):
            value.readers[node] = None

    def redirect(self, old: Value, new: Value) -> None:
        """Make the readers of `old` read `new`."""
        for reader in old.readers:
            while old in reader.inputs:
                reader.inputs[reader.inputs.index(old)] = new
            new.readers[reader] = None
            reader.scope.edited = True
        old.readers = {}

    def replace(self, node: Node, successors: Sequence[Node]) -> None:
        """Put `successors` in the place of `node`, and remove the nodes that only it needed."""
        pending = [(node, list(successors))]
        while pending:
            node, node.successors = pending.pop()
            node.scope.edited = True
            node.scope.removed.update(v.name for v in node.outputs if v and v.producer is node)
            for value in dict.fromkeys(filter(None, node.inputs)):
                value.readers.pop(node, None)
                if value.readers or value.is_output or value.is_input:
                    continue
                if value.producer is None:
                    value.scope.removed.add(value.name)
                    value.scope.edited = True
                elif _is_dead(value.producer):
                    value.producer.successors = []
                    pending.append((value.producer, []))

    def write_back(self) -> None:
        """Write the edits into the protobuf messages. The index must not be used afterwards."""
        # Writing a scope copies the messages of its subgraphs, so those go first.
        for scope in reversed(self.scopes):
            if scope.edited:
                scope.write_back()


def named(
    proto: onnx.NodeProto, inputs: Iterable[Value | None], outputs: Iterable[Value | None]
) -> onnx.NodeProto:
    proto.input[:] = [value.name if value else "" for value in inputs]
    proto.output[:] = [value.name if value else "" for value in outputs]
    return proto


def _is_dead(node: Node) -> bool:
    """Whether the node can be removed. Custom operators and subgraphs may have side effects."""
    if node.successors is not None or node.subgraphs or ("." in node.op and node.op not in PADS):
        return False
    return not any(value.readers or value.is_output for value in node.outputs if value)


def _opsets(imports: Iterable[onnx.OperatorSetIdProto]) -> dict[str, int]:
    return {"" if entry.domain in STANDARD else entry.domain: entry.version for entry in imports}


def _drop_named(entries: Any, names: set[str]) -> None:
    for index in reversed(range(len(entries))):
        if entries[index].name in names:
            del entries[index]
