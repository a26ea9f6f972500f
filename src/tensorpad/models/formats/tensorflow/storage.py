"""A GraphDef or a SavedModel on disk, as binary or as text."""

import re
from pathlib import Path
from typing import Any

from google.protobuf import text_format

from tensorpad.core.errors import PadError
from tensorpad.files import copy_contents
from tensorpad.models.formats.tensorflow.library import message_type

_NAMES = ("saved_model.pb", "saved_model.pbtxt")
_COMPANIONS = ("variables", "assets", "assets.extra", "debug", "keras_metadata.pb")
CHECKPOINT, FINGERPRINT = "variables/variables", "fingerprint.pb"
VARIABLES = ("VarHandleOp", "VariableV2")
# `tf.io.write_graph` writes text whatever the suffix, so look at the content. A binary graph always
# contains one of these control bytes.
_BINARY = re.compile(rb"[\x00-\x08\x0e-\x1a]")
_SAVED_MODEL_TEXT = re.compile(r"^\s*(saved_model_schema_version|meta_graphs)\b", re.MULTILINE)


class Stored:
    """A model's files. `folder` is the SavedModel's folder, or `None` for a lone graph file."""

    def __init__(self, path: Path) -> None:
        self.file = path
        if path.is_dir():
            self.file = next((path / n for n in _NAMES if (path / n).is_file()), path / _NAMES[0])
        data = self.file.read_bytes()
        if data.startswith(b"version https://git-lfs"):
            raise PadError(f"{self.file} is a Git LFS pointer; fetch it with 'git lfs pull'")
        self.is_text = not _BINARY.search(data, 0, 4096)
        self.proto = _from_text(data.decode("utf-8-sig")) if self.is_text else _from_binary(data)
        self.is_saved_model = hasattr(self.proto, "meta_graphs")
        self.meta_graphs = list(self.proto.meta_graphs) if self.is_saved_model else []
        self.graphs = [meta.graph_def for meta in self.meta_graphs] or [self.proto]
        if not all(getattr(graph, "node", None) for graph in self.graphs):
            raise PadError(f"{self.file} holds no TensorFlow graph")
        beside = [self.file.with_name(name) for name in (*_COMPANIONS, FINGERPRINT)]
        beside = [each for each in beside if self.file.name in _NAMES and each.exists()]
        is_whole = self.is_saved_model and (path.is_dir() or bool(beside))
        self.folder = self.file.parent if is_whole else None
        self.companions = beside if is_whole else []
        kinds = {node.op for graph in self.graphs for node in graph.node}
        self.has_variables = not kinds.isdisjoint(VARIABLES)
        if path.is_dir():
            self.companions = [each for each in path.iterdir() if each.name not in _NAMES]

    def write(self, path: Path) -> Path:
        """Write the graph and copy its companions. Return the graph's file."""
        if self.folder is not None:
            if self.has_variables:
                _require_checkpoint(self.folder)
            if path.name not in _NAMES:
                if path.suffix in (".pb", ".pbtxt"):
                    raise PadError(f"a SavedModel is written as a folder, not as {path.name}")
                path.mkdir()
                path /= self.file.name
            for companion in self.companions:
                copy_contents(companion, path.with_name(companion.name))
        same_suffix = path.suffix == self.file.suffix
        if self.is_text if same_suffix else path.suffix == ".pbtxt":
            path.write_text(text_format.MessageToString(self.proto), "utf-8")
        else:
            path.write_bytes(self.proto.SerializeToString(deterministic=True))
        return path


def _require_checkpoint(folder: Path) -> None:
    """Require the checkpoint's index and all its shards. A shard's name holds their number."""
    shards = folder.glob(f"{CHECKPOINT}.data-*-of-{'[0-9]' * 5}")
    count = max((int(shard.name[-5:]) for shard in shards), default=1)
    for suffix in ("index", *(f"data-{shard:05}-of-{count:05}" for shard in range(count))):
        if not (file := folder / f"{CHECKPOINT}.{suffix}").is_file():
            raise PadError(f"the weights of {folder} are missing: there is no {file}")


def _from_text(text: str) -> Any:
    kind = "SavedModel" if _SAVED_MODEL_TEXT.search(text, 0, 4096) else "GraphDef"
    return text_format.Parse(text, message_type(kind)())


def _from_binary(data: bytes) -> Any:
    # A GraphDef begins with a node. A SavedModel begins with its version or a meta graph.
    return message_type("SavedModel" if data[0] in b"\x08\x12" else "GraphDef").FromString(data)
