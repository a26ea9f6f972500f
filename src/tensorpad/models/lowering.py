"""`lower`: a copy of a model whose Pads are simpler, and fit a target."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tensorpad.core.errors import PadError
from tensorpad.files import staged
from tensorpad.models import verification
from tensorpad.models.feeds import as_dtype
from tensorpad.models.formats import reading
from tensorpad.models.inspection import Inspection, report, why_left
from tensorpad.models.pads import Input
from tensorpad.models.rewriter import Rewriter, find_input, require_fit
from tensorpad.models.targets import Target


@dataclass(frozen=True)
class Lowering(Inspection):
    """The Pads that are left, and how it came about."""

    pads_before: int
    changes: tuple[tuple[str, str], ...]  # (Pad, what was done to it)
    verification: str


def lower(
    model: str | os.PathLike[str],
    output: str | os.PathLike[str],
    target: str | os.PathLike[str] | Target | None = None,
    *,
    shapes: Mapping[str, Sequence[int]] | None = None,
    inputs: Mapping[str, ArrayLike] | None = None,
    verify: bool = True,
) -> Lowering:
    """Clean up a model's Pads, rewrite those that a target refuses, and write the result.

    Args:
        model: The path of the model. Its files are never changed.
        output: Where to write the result, in the same format.
        target: The name of a built-in target, or the path of a TOML profile.
        shapes: Shapes to fix the inputs of these names to.
        inputs: Arrays to verify with. The other inputs get seeded values.
        verify: Whether to compare the result with the original on the format's runtime.

    Raises:
        PadError: If a file cannot be read or verification fails. Nothing is written then.
    """
    rewriter, output = Rewriter(model, target, shapes), Path(output)
    with reading(rewriter.model.path):
        sources = [*rewriter.model.files, *_profile_file(target)]
        protect(sources, output)
        declared = rewriter.model.inputs() if verify else []
        given = _given_inputs(declared, inputs or {}) if verify else {}
        before = list(rewriter.model.pads())
        left = tuple(
            report(rewriter, pad, why_left(rewriter, pad) if rewriter.judge(pad).problems else None)
            for pad in rewriter.lower()
        )
        if verify and rewriter.changes:
            verification.require_modest_borders(before)
        with staged(output) as path:
            rewriter.model.save(path)
            for companion in set(path.parent.iterdir()) - {path}:
                if output.resolve().parent != output.parent.resolve():
                    raise PadError(f"{output} is a link to another folder; give the real path")
                protect(sources, output.with_name(companion.name))
            outcome = "not verified"
            if verify:
                outcome = verification.verify(
                    rewriter.model, path, rewriter.rewrites, rewriter.changes, declared, given
                )
    return Lowering(
        rewriter.model.format,
        rewriter.target.name if rewriter.target else None,
        left,
        tuple(rewriter.notes()),
        len(before),
        tuple(rewriter.actions().items()),
        outcome,
    )


def _profile_file(target: str | os.PathLike[str] | Target | None) -> list[Path]:
    paths = [Path(target)] if isinstance(target, (str, os.PathLike)) else []
    return [path for path in paths if path.is_file()]


def protect(sources: Sequence[Path], destination: Path) -> None:
    """Refuse a destination that is among the files read, or that cannot be replaced."""
    for source in sources:
        same = destination.exists() and source.exists() and destination.samefile(source)
        if same or destination.resolve().is_relative_to(source.resolve()):
            raise PadError(f"writing {destination} would change the input; choose another output")
    if destination.is_dir() and any(destination.iterdir()):
        raise PadError(f"cannot write {destination}: it is a folder that is not empty")
    if destination.exists() and not destination.is_file() and not destination.is_dir():
        raise PadError(f"cannot write {destination}: it is not a regular file")


def _given_inputs(
    declared: Sequence[Input], inputs: Mapping[str, ArrayLike]
) -> dict[str, NDArray[Any]]:
    given = {}
    for name, values in inputs.items():
        entry, array = find_input(declared, name), np.asarray(values)
        require_fit(entry, array.shape)
        dtype = as_dtype(entry.dtype)
        whole_numbers = array.dtype.kind in "iu" and dtype.kind in "iu"
        if not whole_numbers and not np.can_cast(array.dtype, dtype, "same_kind"):
            raise PadError(f"input {entry.name!r} has the type {entry.dtype}, not {array.dtype}")
        given[entry.name] = array.astype(dtype, order="C")
    return given
