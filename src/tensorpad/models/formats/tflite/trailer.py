"""What follows a model in its file: a zip of appended files, or any other bytes."""

import shutil
import zipfile
from bisect import bisect_left
from copy import copy
from pathlib import Path
from typing import IO, Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import NDArray

_MOST_PADDING = 64  # zeros that writers add for alignment
_ZIP_END, _ZIP_END_BYTES = b"PK\x05\x06", 22


def flatbuffer_end(content: NDArray[np.uint8]) -> int:
    """A FlatBuffer does not state its length. It is the shortest prefix that can be read."""

    def is_whole(length: int) -> bool:
        try:
            schema.ModelT.InitFromPackedBuf(content[:length].view(_Strict), 0)
        except Exception:  # the exception's type depends on what is cut off
            return False
        return True

    words = range(0, len(content), 4)
    return min(4 * bisect_left(words, True, key=is_whole), len(content))


class _Strict(np.ndarray[Any, Any]):
    """An array that refuses a slice past its end. Otherwise a truncated string would parse."""

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice) and (key.stop or 0) >= len(self):
            raise IndexError("a string and its terminator do not fit")
        return super().__getitem__(key)


def copy_trailer(path: Path, content: NDArray[np.uint8], start: int, file: IO[bytes]) -> None:
    """Append the bytes from `start` on. A zip stores file offsets, so it is rebuilt, not copied."""
    if archive := _archive(path, start):
        _copy_bytes(content[start : _first_position(archive)], file)
        with archive, zipfile.ZipFile(file, "w") as written:
            written.comment = archive.comment
            for entry in archive.infolist():
                with archive.open(entry) as source, written.open(copy(entry), "w") as destination:
                    shutil.copyfileobj(source, destination)
        record = content[archive.start_dir :].tobytes().rindex(_ZIP_END)
        start = archive.start_dir + record + _ZIP_END_BYTES + len(archive.comment)
    _copy_bytes(content[start:], file)


def _archive(path: Path, start: int) -> zipfile.ZipFile | None:
    """Return the zip appended after `start`. A zip that begins earlier is part of the model."""
    try:
        archive = zipfile.ZipFile(path)
    except zipfile.BadZipFile:
        return None
    if _first_position(archive) >= start:
        return archive
    archive.close()
    return None


def _first_position(archive: zipfile.ZipFile) -> int:
    return min((entry.header_offset for entry in archive.infolist()), default=archive.start_dir)


def _copy_bytes(data: NDArray[np.uint8], file: IO[bytes]) -> None:
    if len(data) >= _MOST_PADDING or data.any():
        file.write(data.data)
