"""A model and its targets: the work that `inspect` and `lower` share."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import TypeAlias

import numpy as np

from tensorpad.core.arguments import as_int
from tensorpad.core.errors import PadError
from tensorpad.core.spec import PadSpec
from tensorpad.models.checks import Finding, Verdict, has_result, is_dynamic, judge, overrule
from tensorpad.models.cleanup import Cleanup
from tensorpad.models.formats import open_model, reading
from tensorpad.models.formats.base import Change
from tensorpad.models.pads import Input, Pad, Shape
from tensorpad.models.rewrites.planner import Planner
from tensorpad.models.rewrites.program import NoRewriteError
from tensorpad.models.steps import Concat, Fill, Gather, Slice, Step, describe
from tensorpad.models.targets import Target, load_target
from tensorpad.models.verification import Rewrite

_MOST_ROUNDS = 8
_OneTarget: TypeAlias = str | os.PathLike[str] | Target
Targets: TypeAlias = _OneTarget | Sequence[_OneTarget] | None
Shapes: TypeAlias = Mapping[str, Sequence[int] | int] | None


class Rewriter:
    def __init__(self, path: str | os.PathLike[str], targets: Targets, shapes: Shapes) -> None:
        self.model = open_model(path)
        self.targets = _load_targets(targets, self.model.format)
        self.changes: list[Change] = []
        self.rewrites: list[Rewrite] = []
        self.cleanup = Cleanup(self.model, self.accepts)
        # For each Pad and target: whether the real compiler left the Pad on the CPU. The Pad itself
        # is part of the key, so an entry stops applying once the Pad is changed.
        self.placed: dict[tuple[str, Pad], dict[str, bool]] = {}
        # Most Pads of a large model compare equal, so verdicts and plans are cached.
        self._by_profiles = cache(self._judge)
        self._cached_plan = cache(self._plan)
        if shapes:
            with reading(self.model.path):
                self._fix_shapes(shapes)

    def notes(self, pads: Sequence[Pad]) -> Iterator[str]:
        """What the user should know about the model as a whole."""
        for target in self.targets:
            if target.formats and self.model.format not in target.formats:
                formats, actual = " and ".join(target.formats), self.model.format
                yield f"the limits of {target.name} are for {formats} models, not {actual}"
            if target.source and not target.confirmed:
                yield f"the limits of {target.name} were read from its source, never run"
        names = [t.name for t in self.targets if "float" not in str(t.limits.dtypes or "float")]
        if names and any("float" in (pad.dtype or "") for pad in pads):
            verb = "take" if names[1:] else "takes"
            yield f"{' and '.join(names)} {verb} no floats: quantize this model first"

    def problems(self) -> Iterator[Finding]:
        """Yield the problems of the whole model: its opset, and dynamic sizes in rewrites."""
        opset, dynamic = self.model.opset, [pad for pad, _ in self.rewrites if is_dynamic(pad)]
        for target in self.targets:
            if target.max_opset and opset and opset > target.max_opset:
                message = (
                    f"{target.name} reads opsets up to {target.max_opset}, and this model has "
                    f"{opset}: export it again with a lower opset"
                )
                yield Finding("opset", message, target.name)
            for cause in dict.fromkeys(map(self._why_dynamic, dynamic)):
                if not target.dynamic_shapes:
                    message = f"{target.name} needs fixed sizes for the rewritten Pads too: {cause}"
                    yield Finding("dynamic", message, target.name)

    def doubts(self) -> Iterator[Finding]:
        """Yield the unknowns of rewritten Pads that still apply to their replacements.

        Those are the unknowns that the Pad would also have with all widths zero, such as one about
        its dtype.
        """
        for pad in dict.fromkeys(pad for pad, steps in self.rewrites if steps and pad.sizes):
            nothing = PadSpec(0, rank=len(pad.sizes or ()))
            kept = self._by_profiles(replace(pad, mode="constant", spec=nothing)).unknowns
            yield from (each for each in self._by_profiles(pad).unknowns if each in kept)

    def judge(self, pad: Pad) -> Verdict:
        verdict = self._by_profiles(pad)
        for target, on_cpu in self.placed.get((pad.label, pad), {}).items() if self.placed else ():
            verdict = overrule(verdict, target, on_cpu)
        return verdict

    def plan(self, pad: Pad) -> tuple[Step, ...] | str:
        """Return the steps that replace `pad`, or the reason why there are none."""
        return self._cached_plan(pad, frozenset(each.kind for each in self.judge(pad).problems))

    def accepts(self, pad: Pad, instead_of: Pad | None = None) -> bool:
        """Whether the format can write `pad`, and the targets accept it as written.

        It must not bring new unknowns either. Allowed are those of `instead_of`, the Pad that it
        replaces, or by default those that `pad` would have with all widths zero.
        """
        written = self.model.as_written(pad)
        if written is None:
            return False
        verdict = self._by_profiles(written)
        if instead_of is None and written.spec is not None:
            instead_of = replace(written, spec=PadSpec(0, pad.mode, rank=written.spec.rank))
        known = self._by_profiles(instead_of or written).unknowns
        is_no_less_sure = all(u.kind == "overhang" or u in known for u in verdict.unknowns)
        return is_no_less_sure and not verdict.calls_for_rewrite

    def lower(self) -> list[Pad]:
        """Clean up and rewrite until nothing changes. Return the Pads that are left."""
        for _ in range(_MOST_ROUNDS):
            self.changes += self.cleanup.run()
            pads, done = [], len(self.rewrites)
            for pad in self.model.pads():
                pads.append(pad)
                if self.judge(pad).problems and not isinstance(steps := self.plan(pad), str):
                    comparison = self.model.replace(pad, steps)
                    self.rewrites.append(Rewrite(pad, steps))
                    action = f"rewritten as {describe(steps) or 'a constant'}"
                    change = Change(pad.label, action if steps else "dropped", True, comparison)
                    self.changes.append(change)
            if len(self.rewrites) == done:
                return pads
        return list(self.model.pads())

    def actions(self) -> dict[str, str]:
        """Return what has been done so far, by the label of the Pad."""
        found: defaultdict[str, list[str]] = defaultdict(list)
        for change in self.changes:
            for label in filter(None, (change.pad, change.other_pad)):
                found[label].append(change.action)
        return {label: ", then ".join(actions) for label, actions in found.items()}

    def _judge(self, pad: Pad) -> Verdict:
        if is_dynamic(pad):
            pad = replace(pad, why_dynamic=self._why_dynamic(pad))
        return judge(pad, *self.targets, defects=self.model.defects)

    def _why_dynamic(self, pad: Pad) -> str:
        return pad.why_dynamic or self._general_cause

    @cached_property
    def _general_cause(self) -> str:
        shapes = (entry.shape for entry in self.model.inputs())
        if all(s is not None and all(isinstance(size, int) for size in s) for s in shapes):
            return "the inputs' sizes are fixed already, so --shape cannot help"
        return "--shape can fix the inputs' dynamic sizes"

    def _plan(self, pad: Pad, problems: frozenset[str]) -> tuple[Step, ...] | str:
        if pad.spec is None or pad.sizes is None:
            return pad.obstacle or "its widths are known only at run time"
        if "runtime_fill" in pad.traits and pad.spec.uses_fill:
            return "its fill is known only at run time"
        if not has_result(pad):
            return "its widths are not valid for its input"
        if "dtype" in problems:
            return f"a rewrite would still have the type {pad.dtype}"
        if "lasting" in problems or problems == {"dynamic"}:
            return "a rewrite would be refused for the same reason"

        def takes_pad(spec: PadSpec, shape: Shape) -> bool:
            # The compiler refused a Pad that the profile accepts. It might refuse a similar one
            # too, so the rewrite must contain no Pad.
            if "compiler" in problems:
                return False
            mode = spec.mode or pad.mode
            return self.accepts(replace(pad, mode=mode, spec=spec, shape=shape), pad)

        planner = Planner(takes_pad, lambda step: self._takes_step(step, pad))
        try:
            return planner.plan(pad.spec, pad.sizes)
        except NoRewriteError as error:
            return str(error)

    def _takes_step(self, step: Step, pad: Pad) -> bool:
        if isinstance(step, Gather) and {target.gather for target in self.targets} != {True}:
            return False
        for target in self.targets:
            if isinstance(step, Fill) and None in step.shape and not target.dynamic_fill:
                return False
            if isinstance(step, Fill) and pad.dtype not in (target.fill_dtypes or [pad.dtype]):
                return False
            too_high = target.max_rank is not None and len(step.shape) > target.max_rank
            if too_high and isinstance(step, (Slice, Gather, Concat)):
                return False
        return self.model.can_write(step, pad)

    def _fix_shapes(self, shapes: Mapping[str, Sequence[int] | int]) -> None:
        inputs = self.model.inputs()
        axes = {size for entry in inputs for size in entry.shape or () if isinstance(size, str)}
        axes -= {entry.name for entry in inputs}
        wanted, lengths = {}, {}
        for name, sizes in shapes.items():
            listed = sizes if isinstance(sizes, (Sequence, np.ndarray)) else [sizes]
            shape = tuple(as_int(size, "a shape") for size in listed)
            if min(shape, default=0) < 0 or max(shape, default=0) >= 1 << 31:
                raise PadError(f"the shape {list(shape)} has a size that is out of range")
            if name not in axes:
                entry = find_input(inputs, name, sorted(axes))
                require_fit(entry, shape)
                wanted[entry.name] = shape
            elif len(shape) == 1:
                lengths[name] = shape[0]
            else:
                raise PadError(f"{name!r} is one axis, so it takes one size, not {list(shape)}")
        fixed: dict[str, Shape] = {}
        for entry in inputs:
            named = tuple(lengths.get(s, s) if isinstance(s, str) else s for s in entry.shape or ())
            if entry.name in wanted:
                require_fit(entry._replace(shape=entry.shape and named), wanted[entry.name])
            if (target := wanted.get(entry.name, entry.shape and named)) != entry.shape:
                fixed[entry.name] = tuple(s if isinstance(s, int) else None for s in target or ())
        if fixed:
            self.model.fix_shapes(fixed)
            for name, result in fixed.items():
                self.changes.append(Change(name, f"fixed to {list(result)}".replace("None", "?")))


def listed_targets(targets: Targets) -> Sequence[_OneTarget]:
    return [targets] if isinstance(targets, (str, os.PathLike, Target)) else targets or []


def _load_targets(targets: Targets, model_format: str) -> tuple[Target, ...]:
    found: dict[str, Target] = {}
    for entry in listed_targets(targets):
        target = entry if isinstance(entry, Target) else load_target(entry, model_format)
        if found.setdefault(target.name, target) != target:
            raise PadError(f"two different targets have the name {target.name!r}")
    return tuple(found.values())


def find_input(inputs: Sequence[Input], name: str, axes: Sequence[str] = ()) -> Input:
    """Return the input of that name. The name may be empty if there is only one input."""
    for entry in inputs:
        if entry.name == name or (not name and len(inputs) == 1):
            return entry
    names = ", ".join(entry.name for entry in inputs) or "none"
    subject = f"the model has no input {name!r}" if name else "say which input is meant (NAME=...)"
    named_axes = f", and their named axes {', '.join(axes)}" if axes else ""
    raise PadError(f"{subject}; its inputs are {names}{named_axes}")


def require_fit(entry: Input, shape: tuple[int, ...]) -> None:
    if entry.shape is None:
        return
    pairs = zip(entry.shape, shape, strict=False)
    if len(shape) != len(entry.shape) or any(isinstance(a, int) and a != b for a, b in pairs):
        declared = ", ".join("?" if size is None else str(size) for size in entry.shape)
        raise PadError(f"input {entry.name!r} has the shape [{declared}], not {list(shape)}")
