"""`inspect`: list every Pad of a model, and whether a target accepts it."""

import os
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any

from tensorpad.core.arguments import Widths
from tensorpad.core.errors import PadError
from tensorpad.core.spec import PadSpec
from tensorpad.models import compilation
from tensorpad.models.checks import Finding
from tensorpad.models.compilers.placement import Placement
from tensorpad.models.formats import reading
from tensorpad.models.pads import Pad, Shape
from tensorpad.models.rewriter import Rewriter, Shapes, Targets
from tensorpad.models.translation import Translator


@dataclass(frozen=True)
class PadReport:
    """One Pad. Values known only at run time are `None`. So is `fill` outside constant mode."""

    name: str
    scope: str
    operator: str
    mode: str
    widths: Widths | None
    fill: Any
    dtype: str | None
    input_shape: Shape | None
    output_shape: Shape | None
    readers: tuple[str, ...]
    traits: tuple[str, ...]
    problems: tuple[str, ...]  # why the target refuses it, or gets it wrong
    unknowns: tuple[str, ...]  # limits that it may break
    warnings: tuple[str, ...]  # where frameworks and runtimes disagree
    plan: str | None  # what `lower` does about the problems
    spec: PadSpec | None
    code: str | None = None  # the Pad in the dialect that was asked for
    no_code: str | None = None  # why that dialect cannot express it
    not_folded: str | None = None  # why `lower` did not fold it into a convolution or pooling
    refused_by: tuple[str, ...] = ()  # the names of targets
    overruled: tuple[str, ...] = ()  # where the real compiler disagrees with the profile


@dataclass(frozen=True)
class Inspection:
    """The result of `inspect`. `ok` is true where the command would exit with status 0."""

    format: str
    target: str | None  # the targets' names, joined by commas
    pads: tuple[PadReport, ...]
    notes: tuple[str, ...]
    _: KW_ONLY
    ok: bool = True
    targets: tuple[str, ...] = ()
    problems: tuple[str, ...] = ()  # of the model as a whole
    refused_by: tuple[str, ...] = ()  # the targets that refuse the model or one of its Pads
    placements: tuple[Placement, ...] = ()  # the real compilers' results

    @property
    def refused(self) -> tuple[PadReport, ...]:
        return tuple(pad for pad in self.pads if pad.problems)


def inspect(
    model: str | os.PathLike[str],
    target: Targets = None,
    *,
    shapes: Shapes = None,
    dialect: str | None = None,
    layout: str | Sequence[str] = (),
    strict: bool = False,
    compile: bool = False,
    progress: compilation.Progress = None,
) -> Inspection:
    """List the Pads of a model file, and check them against a target.

    Args:
        model: The path of the model.
        target: The name of a built-in target, or the path of a TOML profile, or a list of them.
        shapes: Shapes to assume for the inputs of these names, or lengths for named axes.
        dialect: A system, such as "migraphx" or "hiai", in whose syntax to show each Pad.
        layout: The model's axis order, such as "NHWC", or a list with one for each rank. Pads of
            those ranks are then shown in `dialect` with channels first.
        strict: Whether unknowns and warnings make the result not `ok`, as problems do.
        compile: Whether to run the targets' real compilers, which overrule their profiles.
        progress: Called with a line of text before each compilation.

    Raises:
        PadError: If the model or the profile cannot be read.
    """
    if layout and dialect is None:
        raise PadError("a layout only applies when Pads are printed in a dialect; add --as")
    translator = None if dialect is None else Translator(dialect, layout)
    rewriter = Rewriter(model, target, shapes)
    with reading(rewriter.model.path):
        pads = list(rewriter.model.pads())
        placements = compilation.compile_input(rewriter, shapes, progress) if compile else ()
        problems = compilation.adopt(rewriter, pads, placements)
        plans = _dry_run(rewriter) if any(rewriter.judge(pad).problems for pad in pads) else {}
        reports = tuple(report(rewriter, pad, plans.get(pad.label)) for pad in pads)
        if translator:
            reports = tuple(map(partial(_with_code, translator), reports, pads))
    found = summary(rewriter, pads, reports, problems, placements, strict)
    return found if rewriter.targets or strict else replace(found, ok=True)


def summary(
    rewriter: Rewriter,
    pads: Sequence[Pad],
    reports: tuple[PadReport, ...],
    problems: Sequence[Finding],
    placements: tuple[Placement, ...],
    strict: bool,
) -> Inspection:
    names = tuple(target.name for target in rewriter.targets)
    refusers = {each.target for each in problems}.union(*(pad.refused_by for pad in reports))
    compiled = {placement.target for placement in placements}
    handed_on = dict.fromkeys(
        f"for {each.target}, this also applies to the rewritten Pads: {each.message}"
        for each in rewriter.doubts()
        if each.target not in compiled
    )
    doubts = strict and (handed_on or any(pad.unknowns or pad.warnings for pad in reports))
    return Inspection(
        rewriter.model.format,
        ", ".join(names) or None,
        reports,
        (*rewriter.notes(pads), *handed_on, *compilation.notes(rewriter, placements)),
        ok=not (problems or doubts or any(pad.problems for pad in reports)),
        targets=names,
        problems=tuple(problem.message for problem in problems),
        refused_by=tuple(name for name in names if name in refusers),
        placements=placements,
    )


def _with_code(translator: Translator, entry: PadReport, pad: Pad) -> PadReport:
    try:
        return replace(entry, code=translator.code(pad))
    except PadError as error:
        return replace(entry, no_code=str(error))


def _dry_run(rewriter: Rewriter) -> dict[str, str]:
    """Lower the model in memory, and return what happened to each Pad, by its label."""
    left = {
        pad.label: why_left(rewriter, pad)
        for pad in rewriter.lower()
        if rewriter.judge(pad).problems
    }
    done = rewriter.actions()
    both = {label: f"{done[label]}, then {left[label]}" for label in left if label in done}
    return done | left | both


def why_left(rewriter: Rewriter, pad: Pad) -> str:
    reason = rewriter.plan(pad)
    return f"left as it is: {reason if isinstance(reason, str) else 'its rewrite is refused too'}"


def report(rewriter: Rewriter, pad: Pad, plan: str | None) -> PadReport:
    verdict = rewriter.judge(pad)
    refusers = {problem.target for problem in verdict.problems}

    def texts(findings: Sequence[Finding]) -> tuple[str, ...]:
        named = len(rewriter.targets) > 1
        return tuple(f"{f.target}: " * bool(named and f.target) + f.message for f in findings)

    known_fill = (
        pad.spec is not None and pad.mode == "constant" and "runtime_fill" not in pad.traits
    )
    return PadReport(
        name=pad.name,
        scope=pad.scope,
        operator=pad.operator,
        mode=pad.mode,
        widths=pad.spec.widths if pad.spec else None,
        fill=pad.fill if known_fill else None,
        dtype=pad.dtype,
        input_shape=pad.shape,
        output_shape=pad.output_shape,
        readers=pad.readers,
        traits=tuple(sorted(pad.traits)),
        problems=texts(verdict.problems),
        unknowns=texts(verdict.unknowns),
        warnings=texts(verdict.warnings),
        plan=plan if verdict.problems else None,
        spec=pad.spec,
        refused_by=tuple(t.name for t in rewriter.targets if refusers & {t.name, ""}),
        overruled=texts(verdict.overruled),
    )
