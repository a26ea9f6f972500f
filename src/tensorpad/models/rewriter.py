"""A model and its target: the work that `inspect` and `lower` share."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache

from tensorpad.core.arguments import as_int
from tensorpad.core.errors import PadError
from tensorpad.core.spec import PadSpec
from tensorpad.models.checks import Verdict, has_result, judge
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


class Rewriter:
    def __init__(
        self,
        path: str | os.PathLike[str],
        target: str | os.PathLike[str] | Target | None,
        shapes: Mapping[str, Sequence[int]] | None,
    ) -> None:
        self.model = open_model(path)
        if target is not None and not isinstance(target, Target):
            target = load_target(target, self.model.format)
        self.target: Target | None = target
        self.changes: list[Change] = []
        self.rewrites: list[Rewrite] = []
        # Most Pads of a large model are alike.
        self.judge = cache(self._judge)
        self.plan = cache(self._plan)
        self.cleanup = Cleanup(self.model, self.accepts)
        if shapes:
            with reading(self.model.path):
                self._fix_shapes(shapes)

    def notes(self) -> list[str]:
        """What the user should know about the model as a whole."""
        target, model, notes = self.target, self.model, []
        if target and target.formats and model.format not in target.formats:
            formats = " and ".join(target.formats)
            notes.append(
                f"the limits of {target.name} are for {formats} models, not {model.format}"
            )
        if target and target.source and not target.confirmed:
            notes.append(f"the limits of {target.name} were read from its source, never run")
        if target and target.max_opset and model.opset and model.opset > target.max_opset:
            notes.append(
                f"{target.name} reads opsets up to {target.max_opset}, and this model has "
                f"{model.opset}: export it again with a lower one"
            )
        return notes

    def accepts(self, pad: Pad, instead_of: Pad | None = None) -> bool:
        """Whether the format can write `pad`, and the target takes it in that form.

        It may have no unknowns but those of the Pad that it replaces, or else of a Pad of nothing.
        """
        written = self.model.as_written(pad)
        if written is None:
            return False
        problems, unknowns, _ = self.judge(written)
        if instead_of is None and written.spec is not None:
            instead_of = replace(written, spec=PadSpec(0, pad.mode, rank=written.spec.rank))
        known = self.judge(instead_of or written).unknowns
        return not problems and all(u.kind == "overhang" or u in known for u in unknowns)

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
                    self.changes.append(
                        Change(pad.label, action if steps else "dropped", True, comparison)
                    )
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
        return judge(pad, self.target, self.model.defects)

    def _plan(self, pad: Pad) -> tuple[Step, ...] | str:
        """Return the steps that replace `pad`, or the reason why there are none."""
        if pad.spec is None or pad.sizes is None:
            return pad.obstacle or "its widths are known only at run time"
        if "runtime_fill" in pad.traits and pad.spec.uses_fill:
            return "its fill is known only at run time"
        if not has_result(pad):
            return "it has no result"
        if any(problem.kind == "dtype" for problem in self.judge(pad).problems):
            return f"no rewrite changes the type {pad.dtype}"
        if any(problem.kind == "lasting" for problem in self.judge(pad).problems):
            return "a rewrite would be refused for the same reason"

        def takes_pad(spec: PadSpec, shape: Shape) -> bool:
            mode = spec.mode or pad.mode
            return self.accepts(replace(pad, mode=mode, spec=spec, shape=shape), pad)

        planner = Planner(takes_pad, lambda step: self._takes_step(step, pad))
        try:
            return planner.plan(pad.spec, pad.sizes)
        except NoRewriteError as error:
            return str(error)

    def _takes_step(self, step: Step, pad: Pad) -> bool:
        if isinstance(step, Gather) and not (self.target and self.target.gather):
            return False
        if target := self.target:
            if isinstance(step, Fill) and None in step.shape and not target.dynamic_fill:
                return False
            too_high = target.max_rank is not None and len(step.shape) > target.max_rank
            if too_high and isinstance(step, (Slice, Gather, Concat)):
                return False
        return self.model.can_write(step, pad)

    def _fix_shapes(self, shapes: Mapping[str, Sequence[int]]) -> None:
        inputs, fixed = self.model.inputs(), {}
        for name, sizes in shapes.items():
            entry = find_input(inputs, name)
            shape = tuple(as_int(size, "a shape") for size in sizes)
            if min(shape, default=0) < 0 or max(shape, default=0) >= 1 << 31:
                raise PadError(f"the shape {list(shape)} has a size that is out of range")
            require_fit(entry, shape)
            if shape != entry.shape:
                fixed[entry.name] = shape
        if fixed:
            self.model.fix_shapes(fixed)
            self.changes += [Change(name, f"fixed to {list(fixed[name])}") for name in fixed]


def find_input(inputs: Sequence[Input], name: str) -> Input:
    """Return the input of that name. The only input needs none."""
    for entry in inputs:
        if entry.name == name or (not name and len(inputs) == 1):
            return entry
    names = ", ".join(entry.name for entry in inputs) or "none"
    subject = f"the model has no input {name!r}" if name else "say which input is meant (NAME=...)"
    raise PadError(f"{subject}; its inputs are {names}")


def require_fit(entry: Input, shape: tuple[int, ...]) -> None:
    if entry.shape is None:
        return
    pairs = zip(entry.shape, shape, strict=False)
    if len(shape) != len(entry.shape) or any(isinstance(a, int) and a != b for a, b in pairs):
        declared = ", ".join("?" if size is None else str(size) for size in entry.shape)
        raise PadError(f"input {entry.name!r} has the shape [{declared}], not {list(shape)}")
