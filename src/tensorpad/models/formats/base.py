"""The interface of a file format. Checking, planning and verification use only this."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, TypeAlias

from numpy.typing import NDArray

from tensorpad.core.errors import PadError
from tensorpad.models.pads import Input, Pad
from tensorpad.models.rules import Rule
from tensorpad.models.steps import NativePad, Step

Feed: TypeAlias = dict[str, NDArray[Any]]
Runner: TypeAlias = Callable[[Feed], Sequence[Any] | Mapping[str, Any]]  # the outputs


class NoFoldError(Exception):
    """Says why a Pad is not folded into the convolution or pooling that reads it."""


class Site(NamedTuple):
    """Where a Pad stands, in its format's own objects. This is a `Pad`'s handle."""

    graph: Any
    node: Any  # the node that produces the Pad's output
    source: Any  # the value that is padded

    @property
    def output(self) -> Any:
        return self.node.outputs[0]


class Comparison(NamedTuple):
    """The changed part of a model, before and after, as two small models for `Model.runner`."""

    before: Any
    after: Any
    inputs: tuple[Input, ...]
    least_size: int = 8  # the smallest length to give the inputs' dynamic axes


class Change(NamedTuple):
    """What was done to the Pad with that label. `exact` is false if rounding may now differ."""

    pad: str
    action: str
    exact: bool = True
    comparison: Callable[[], Comparison] | None = None
    other_pad: str | None = None  # the label of the second Pad in a merge


class Model(ABC):
    """A model file in memory. Only `save` writes, and never to `files`."""

    format: ClassVar[str]
    runtime: ClassVar[str]  # the name of what `runner` uses
    defects: ClassVar[tuple[Rule, ...]] = ()  # the Pads that this runtime gets wrong or refuses
    opset: int | None = None
    lacks_weights = False  # if so, `runner` makes up weights

    def __init__(self, path: Path) -> None:
        self.path = path
        self.files = [path]  # every file or folder that the model is read from

    @abstractmethod
    def pads(self) -> Iterable[Pad]:
        """Return the Pads. Changing one of them must leave the later ones usable."""

    @abstractmethod
    def node_count(self) -> int:
        """Return the number of operators, in subgraphs and functions too."""

    @abstractmethod
    def inputs(self) -> list[Input]:
        """Return the inputs that a run must be given."""

    def fix_shapes(self, shapes: Mapping[str, Any]) -> None:
        """Declare these shapes for the inputs of those names. The caller has checked that they fit.

        A shape contains `None` only if the user fixed a named axis, and other axes stay dynamic.
        """
        raise PadError(f"the input shapes of {self.format} models cannot be fixed")

    @abstractmethod
    def previous(self, pad: Pad) -> Pad | None:
        """Return the Pad that feeds this one and nothing else, if the two may be merged."""

    def can_restate(self, pad: Pad) -> bool:
        """Whether writing `pad` as a `NativePad` would only turn its operands into constants."""
        return False

    def fold(self, pad: Pad, accepts: Callable[[Pad], bool]) -> Change | None:
        """Fold `pad` into the operators around it.

        Return `None` if there is nothing to fold it into. Raise `NoFoldError` if there is, but the
        fold would change the result.
        """
        return None

    def simplify(
        self, pad: Pad, steps: Sequence[Step], merged: Sequence[Pad] = ()
    ) -> Callable[[], Comparison] | None:
        """Like `replace`, but for the clean-up. Return a function that builds a check, if any.

        If `steps` replace several Pads, `merged` lists those, and the check compares the two.
        """
        self.replace(pad, steps)

        def compare() -> Comparison:
            assert pad.spec is not None
            before = [NativePad.of(each, source) for source, each in enumerate(merged)]
            return Comparison(
                self.probe(pad, before),
                self.probe(pad, steps),
                (Input("x", pad.sizes, pad.dtype or "float32"),),
                least_size=2 + sum(abs(width) for pair in pad.spec.widths for width in pair),
            )

        return compare if merged else None

    @abstractmethod
    def as_written(self, pad: Pad) -> Pad | None:
        """Return `pad` with the operator and traits that it would have as a `NativePad`.

        Return `None` if the format has no such Pad.
        """

    def can_write(self, step: Step, pad: Pad) -> bool:
        """Whether `replace` can write this step, which is not a `NativePad`, in place of `pad`."""
        return True

    @abstractmethod
    def replace(self, pad: Pad, steps: Sequence[Step]) -> Callable[[], Comparison] | None:
        """Put `steps` in the place of `pad`.

        If that writes more than `probe` does, such as quantization nodes, return a function that
        builds a check of it.
        """

    @abstractmethod
    def save(self, path: Path) -> None:
        """Write a file or folder at `path`, and beside it any other files, such as weights."""

    @abstractmethod
    def probe(self, pad: Pad, steps: Sequence[Step]) -> Any:
        """Return a model of only `steps`, for `runner`. Its input, "x", is like that of `pad`."""

    def widened(self, path: Path) -> Any:
        """Return the model at `path` in a form that `runner` runs in float32 instead of float16.

        Return `None` if it has no float16, or if the runtime's rounding does not depend on the
        surrounding operators.
        """
        return None

    def node_names(self, pad: Pad) -> list[str]:
        """Return what a compiler calls the operators of `pad`."""
        return [pad.name]

    @staticmethod
    @abstractmethod
    def runner(source: Any) -> Runner:
        """Load a model's `Path`, or a probe, on the runtime. This is called in a child process."""
