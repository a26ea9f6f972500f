"""The main graph or a subgraph of an MNN model. Tensors are referred to by index."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tensorpad.models.formats.graph_index import NumberedGraph
from tensorpad.models.formats.mnn import schema
from tensorpad.models.formats.mnn.runtime import Fact
from tensorpad.models.formats.mnn.tables import Draft, Kept, Table, TableType

_MAIN_FIELDS, _SUBGRAPH_FIELDS = ("oplists", "tensorName"), ("nodes", "tensors")
_KINDS = {code: kind for kind, code in schema.CODES.items()}


@dataclass(eq=False)
class Op:
    """An operator. One that was read from the file has a `table`, and a new one has none."""

    kind: str
    name: str
    inputs: list[int]
    outputs: list[int]
    table: Table | None = None
    new_parameters: Draft | None = None

    @classmethod
    def read(cls, table: Table) -> "Op":
        kind = _KINDS.get(table["type"], f"operator {table['type']}")
        inputs, outputs = table.array("inputIndexes"), table.array("outputIndexes")
        return cls(kind, table.text("name"), inputs.tolist(), outputs.tolist(), table)

    def parameter(self, table_type: TableType, field: str, dtype: str | None = None) -> Any:
        """Return a number, or an array of `dtype`."""
        if self.new_parameters:
            return self.new_parameters.fields[field]
        table = self.table and self.table.table("main", table_type)
        if not table or not self.table or self.table["main_type"] != schema.TAGS[table_type.name]:
            return np.empty(0, dtype) if dtype else table_type.defaults.get(field, 0)
        return table.array(field, dtype) if dtype else table[field]

    def stored(self) -> Table | Draft:
        same_inputs = self.table and self.inputs == self.table.array("inputIndexes").tolist()
        if self.table and same_inputs and not self.new_parameters:
            return self.table
        fields = self.table.fields() if self.table else {"type": schema.CODES[self.kind]}
        fields |= {"name": self.name, "outputIndexes": np.array(self.outputs, np.int32)}
        fields["inputIndexes"] = np.array(self.inputs, np.int32)
        if self.new_parameters:
            fields["main"] = self.new_parameters
            fields["main_type"] = schema.TAGS[self.new_parameters.table_type.name]
        return Draft(schema.OP, fields)


class Graph(NumberedGraph[Op]):
    """A graph read from `table`, or without one, the main graph of a new model made of `ops`."""

    def __init__(
        self, table: Table | None = None, names: Sequence[str] = (), ops: Sequence[Op] = ()
    ) -> None:
        self.table = table
        self._is_main = table is None or table.table_type is schema.NET
        self._ops_field, self._names_field = _MAIN_FIELDS if self._is_main else _SUBGRAPH_FIELDS
        self.scope = table.text("name") if table and not self._is_main else ""
        self.names = table.texts(self._names_field) if table else list(names)
        if table:
            ops = [Op.read(entry) for entry in table.tables(self._ops_field, schema.OP)]
        super().__init__(ops, len(self.names))
        self.inputs = [op.outputs[0] for op in ops if op.kind == "Input"]
        self.outputs = self._outputs()
        self.facts: dict[int, Fact] = {}
        described = table.tables("extraTensorDescribe", schema.DESCRIPTION) if table else []
        self._descriptions: list[Table | Draft] = list(described)
        self._quantization = {entry["index"]: entry["quantInfo"] for entry in described}

    def _outputs(self) -> list[int]:
        """Return the declared outputs, or if there are none, the tensors that nothing reads."""
        if self.table and not self._is_main:
            return list(self.table.array("outputs").tolist())
        declared = self.table.texts("outputName") if self.table else []
        named = [self.names.index(name) for name in declared if name in self.names]
        made = (op.outputs for op in self.operators() if op.kind not in ("Const", "Input"))
        return named or [index for outputs in made for index in outputs if not self.readers[index]]

    def is_pad(self, operator: Op) -> bool:
        return operator.kind == "Padding"

    def constant(self, index: int) -> NDArray[Any] | None:
        """Return the value of a tensor that a Const holds."""
        op = self.producers.get(index)
        if op is None or op.kind != "Const":
            return None
        shape = op.parameter(schema.BLOB, "dims", "int32").tolist()
        for dtype, (code, field) in schema.DTYPES.items():
            if code == op.parameter(schema.BLOB, "dataType"):
                values: NDArray[Any] = op.parameter(schema.BLOB, field, dtype)
                return values.reshape(shape) if values.size == math.prod(shape) else None
        return None

    def external_bytes(self) -> int:
        """How long the weights file must be, at least."""
        ops = (op for op in self.operators() if op.table and op.table["externalPath"] is None)
        table_types = (schema.BLOB, schema.CONVOLUTION)
        spans = (
            op.parameter(table_type, "external", "int64")
            for op in ops
            for table_type in table_types
        )
        return max((sum(span[:2].tolist()) for span in spans), default=0)

    def add_tensor(self, name: str, quantized_like: int | None = None) -> int:
        index = len(self.names)
        self.names.append(f"{name}{index}")
        if (position := self._quantization.get(quantized_like)) is not None:
            self._quantization[index] = position
            fields = {"index": index, "quantInfo": Kept(position)}
            self._descriptions.append(Draft(schema.DESCRIPTION, fields))
        return index

    def is_quantized(self, index: int) -> bool:
        return self._quantization.get(index) is not None

    def draft(self) -> Draft:
        """Return the graph's table as it now stands."""
        fields = self.table.fields() if self.table else {}
        kept = self.table.positions(self._names_field) if self.table else []
        fields[self._names_field] = [*map(Kept, kept), *self.names[len(kept) :]]
        fields[self._ops_field] = [op.stored() for op in self.operators()]
        if self._descriptions:
            fields["extraTensorDescribe"] = self._descriptions
        if fields.get("tensorNumber"):
            fields["tensorNumber"] = len(self.names)
        return Draft(schema.NET if self._is_main else schema.SUBGRAPH, fields)
