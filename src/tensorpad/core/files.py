"""Output files that appear only when they are complete."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tensorpad.core.errors import PadError


@contextmanager
def staged(destination: Path) -> Iterator[Path]:
    """Yield a path to write to, and move it to `destination` if the block succeeds.

    The path has the destination's name, in a folder of its own. Files written beside it, such as
    a model's weights, move too.
    """
    name, destination = destination.name, Path(os.path.realpath(destination))
    if not destination.parent.is_dir():
        raise PadError(f"cannot write {name}: {destination.parent} is not a folder")
    with tempfile.TemporaryDirectory(prefix=".tensorpad-", dir=destination.parent) as folder:
        path = Path(folder, name)
        yield path
        for companion in set(Path(folder).iterdir()) - {path}:
            companion.replace(destination.with_name(companion.name))
        if destination.is_file():
            shutil.copymode(destination, path)
        path.replace(destination)
