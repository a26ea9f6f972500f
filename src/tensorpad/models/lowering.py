"""`lower`: a copy of a model whose Pads are simpler, and fit a target."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tensorpad.core.errors import PadError
from tensorpad.files import staged
from tensorpad.models import compilation, verification
from tensorpad.models.compilers.placement import Placement
from tensorpad.models.feeds import as_dtype
from tensorpad.models.formats import reading
from tensorpad.models.inspection import Inspection, report, summary, why_left
from tensorpad.models.pads import Input
from tensorpad.models.rewriter import (
    Rewriter,
    Shapes,
    Targets,
    find_input,
    listed_targets,
    require_fit,
)
from tensorpad.models.targets import Target
from tensorpad.models.verification import VerificationError, bytes_in


@dataclass(frozen=True)
class Lowering(Inspection):
    """The result of `lower`. `pads` are those that remain, and `changes` says what was done."""

    pads_before: int
    changes: tuple[tuple[str, str], ...]  # (Pad, what was done to it)
    verification: str
    _: KW_ONLY
    nodes: tuple[int, int] = (0, 0)  # before and after
    bytes: tuple[int, int] = (0, 0)
    placements_before: tuple[Placement, ...] = ()


class _PlacesWorseError(VerificationError):
    """The result compiles worse than the original."""


def lower(
    model: str | os.PathLike[str],
    output: str | os.PathLike[str],
    target: Targets = None,
    *,
    shapes: Shapes = None,
    inputs: Mapping[str, ArrayLike] | None = None,
    verify: bool = True,
    strict: bool = False,
    compile: bool = False,
    progress: compilation.Progress = None,
) -> Lowering:
    """Clean up a model's Pads, rewrite those that a target refuses, and write the result.

    Args:
        model: The path of the model. Its files are never changed.
        output: Where to write the result, in the same format.
        target: The name of a built-in target, or the path of a TOML profile, or a list of them.
        shapes: Shapes to fix the inputs of these names to, or lengths for named axes.
        inputs: Arrays to verify with. The other inputs get seeded values.
        verify: Whether to compare the result with the original on the format's runtime.
        strict: Whether unknowns and warnings make the result not `ok`, as problems do.
        compile: Whether to run the targets' real compilers, before and after.
        progress: Called with a line of text before each compilation.

    Raises:
        PadError: If a file cannot be read, verification fails, or the result compiles
            worse than the original. Nothing is written then.
    """
    rewriter, output = Rewriter(model, target, shapes), Path(output)
    with reading(rewriter.model.path):
        sources = [*rewriter.model.files, *_profile_files(target)]
        protect(sources, output)
        declared = rewriter.model.inputs() if verify else []
        given = _given_inputs(declared, inputs or {}) if verify else {}
        first = compilation.compile_input(rewriter, shapes, progress) if compile else ()

    def write(rewriter: Rewriter, follows_refusals: bool) -> Lowering:
        before, nodes = list(rewriter.model.pads()), rewriter.model.node_count()
        compilation.adopt(rewriter, before, first)
        if not follows_refusals:
            rewriter.placed = {k: v for k, v in rewriter.placed.items() if not any(v.values())}
        left = rewriter.lower()
        if verify and rewriter.changes:
            verification.require_modest_borders(before)
        counts = nodes, rewriter.model.node_count()
        with staged(output) as path:
            rewriter.model.save(path)
            _protect_companions(sources, path, output)
            sizes = bytes_in(rewriter.model.files), bytes_in([path.parent])
            outcome = "not verified"
            if verify:
                outcome = verification.verify(
                    rewriter.model, path, rewriter.rewrites, rewriter.changes, declared, given
                )
            placements = first
            if compile and rewriter.changes:
                placements = compilation.compile_file(rewriter, path, "the result", progress)
                _require_no_worse(first, placements)
            reasons = [why_left(rewriter, p) if rewriter.judge(p).problems else None for p in left]
            problems = compilation.adopt(rewriter, left, placements)
        reports = tuple(
            replace(
                report(rewriter, pad, reason or "left as it is: only the compiler refuses it"),
                not_folded=rewriter.cleanup.unfolded.get(pad.label),
            )
            for pad, reason in zip(left, reasons, strict=True)
        )
        return Lowering(
            **vars(summary(rewriter, left, reports, problems, placements, strict)),
            pads_before=len(before),
            changes=tuple(rewriter.actions().items()),
            verification=outcome,
            nodes=counts,
            bytes=sizes,
            placements_before=first,
        )

    with reading(rewriter.model.path):
        try:
            return write(rewriter, follows_refusals=True)
        except _PlacesWorseError:
            if not any(rewriter.judge(pad).overruled for pad, _ in rewriter.rewrites):
                raise
        # A Pad was rewritten only because the compiler refused it, and the result compiles worse.
        # Try again without such rewrites, since the others may still help.
        return write(Rewriter(model, target, shapes), follows_refusals=False)


def _require_no_worse(before: Sequence[Placement], after: Sequence[Placement]) -> None:
    for old, new in zip(before, after, strict=True):
        if new.is_worse_than(old):
            raise _PlacesWorseError(
                f"nothing written: for {new.target}, the result compiles worse ({new}) "
                f"than the original ({old})"
            )


def _profile_files(targets: Targets) -> list[Path]:
    paths = [Path(each) for each in listed_targets(targets) if not isinstance(each, Target)]
    return [path for path in paths if path.is_file()]


def _protect_companions(sources: Sequence[Path], written: Path, output: Path) -> None:
    for companion in set(written.parent.iterdir()) - {written}:
        if output.resolve().parent != output.parent.resolve():
            raise PadError(f"{output} is a link to another folder; give the real path")
        protect(sources, output.with_name(companion.name))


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
        floats = array.dtype.kind in "iuf" and "float" in dtype.name  # bfloat16 has its own kind
        if not whole_numbers and not floats and not np.can_cast(array.dtype, dtype, "same_kind"):
            raise PadError(f"input {entry.name!r} has the type {entry.dtype}, not {array.dtype}")
        given[entry.name] = array.astype(dtype, order="C")
    return given
