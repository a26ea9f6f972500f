"""Read and extend FlatBuffer tables without generated code.

MNN ships no Python schema, and a round trip through its converter's JSON rounds the weights. But
FlatBuffer offsets only point forward. So we can put new tables in front of the original file, and
let them refer to anything in it.
"""

import struct
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import flatbuffers
import numpy as np
from numpy.typing import NDArray

from tensorpad.core.errors import PadError

OFFSET = "offset"
_ALIGNMENT = 64


class TableType(NamedTuple):
    """The fields of a table in the order of their slots: `OFFSET`, or a format of `struct`."""

    name: str
    fields: Mapping[str, str]
    defaults: Mapping[str, int] = {}

    def slot(self, field: str) -> int:
        return list(self.fields).index(field)


@dataclass(frozen=True)
class Table:
    content: memoryview
    position: int
    table_type: TableType

    @classmethod
    def root(cls, content: memoryview, table_type: TableType) -> "Table":
        return cls(content, _number(content, "I", 0), table_type)

    def _places(self) -> list[int]:
        vtable = self.position - _number(self.content, "i", self.position)
        count = _number(self.content, "H", vtable) // 2 - 2
        return list(struct.unpack_from(f"<{count}H", self.content, vtable + 4))

    def __getitem__(self, field: str) -> Any:
        """Return a number, or the position of what an offset points to, or `None` for none."""
        places, slot, kind = (
            self._places(),
            self.table_type.slot(field),
            self.table_type.fields[field],
        )
        if slot >= len(places) or not places[slot]:
            return None if kind == OFFSET else self.table_type.defaults.get(field, 0)
        place = self.position + places[slot]
        if kind == OFFSET:
            return place + _number(self.content, "I", place)
        return _number(self.content, kind, place)

    def table(self, field: str, table_type: TableType) -> "Table | None":
        return None if self[field] is None else Table(self.content, self[field], table_type)

    def array(self, field: str, dtype: str = "int32") -> NDArray[Any]:
        return _array(self.content, self[field], dtype)

    def positions(self, field: str) -> list[int]:
        offsets = self.array(field, "uint32").tolist()
        return [self[field] + 4 + 4 * index + offset for index, offset in enumerate(offsets)]

    def tables(self, field: str, table_type: TableType) -> list["Table"]:
        return [Table(self.content, position, table_type) for position in self.positions(field)]

    def text(self, field: str) -> str:
        return _text(self.content, self[field])

    def texts(self, field: str) -> list[str]:
        return [_text(self.content, position) for position in self.positions(field)]

    def fields(self) -> dict[str, Any]:
        """Return all fields, in the form that a `Draft` takes."""
        if any(self._places()[len(self.table_type.fields) :]):
            raise PadError(
                f"a {self.table_type.name} has fields of a newer MNN, which would be lost"
            )
        return {
            field: Kept(self[field]) if kind == OFFSET else self[field]
            for field, kind in self.table_type.fields.items()
            if self[field] is not None
        }


class Kept(NamedTuple):
    """A reference to the object at this position of the original file."""

    position: int


class Draft(NamedTuple):
    """A new table. A field is a number, string, array, `Kept`, `Draft`, or a list of such."""

    table_type: TableType
    fields: Mapping[str, Any]


def written(root: Draft) -> bytes:
    """Return the bytes to put in front of the original file. Their length keeps it aligned."""
    builder = flatbuffers.Builder()
    builder.Prep(_ALIGNMENT, 0)
    builder.Finish(_write(builder, root))
    return bytes(builder.Output())


def _write(builder: Any, item: Any) -> int:
    """Write `item` and return its offset.

    The builder counts offsets back from the end of its buffer. The original file follows that end,
    so offsets into it are negative.
    """
    if isinstance(item, (Kept, Table)):
        return -item.position
    if isinstance(item, Draft):
        return _write_table(builder, item)
    if isinstance(item, str):
        return int(builder.CreateString(item))
    if isinstance(item, np.ndarray):
        return int(builder.CreateNumpyVector(item.reshape(-1)))
    offsets = [_write(builder, entry) for entry in item]
    builder.StartVector(4, len(offsets), 4)
    for offset in reversed(offsets):
        builder.PrependUOffsetTRelative(offset)
    return int(builder.EndVector())


def _write_table(builder: Any, draft: Draft) -> int:
    kinds = draft.table_type.fields
    values = {
        field: _write(builder, value) if kinds[field] == OFFSET else value
        for field, value in draft.fields.items()
    }
    prepend = {
        OFFSET: builder.PrependUOffsetTRelative,
        "B": builder.PrependUint8,
        "i": builder.PrependInt32,
        "f": builder.PrependFloat32,
    }
    builder.StartObject(len(kinds))
    for field, value in values.items():
        prepend[kinds[field]](value)
        builder.Slot(draft.table_type.slot(field))
    return int(builder.EndObject())


def _number(content: memoryview, kind: str, position: int) -> Any:
    if position < 0:
        raise struct.error("an offset points before the file")
    return struct.unpack_from(f"<{kind}", content, position)[0]


def _array(content: memoryview, position: int | None, dtype: str) -> NDArray[Any]:
    if position is None:
        return np.empty(0, dtype)
    return np.frombuffer(content, dtype, _number(content, "I", position), position + 4)


def _text(content: memoryview, position: int | None) -> str:
    return _array(content, position, "uint8").tobytes().decode(errors="replace")
