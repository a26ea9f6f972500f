"""What a file format provides. Checking, planning and verification know nothing else of it."""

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
    """Says why a Pad is not folded into the convolution or pooling behind it."""


class Site(NamedTuple):
    """Where a Pad stands, in its format's own objects. This is a `Pad`'s handle."""

    graph: Any
    node: Any  # the one that makes the Pad's output
    source: Any  # the value that is padded

    @property
    def output(self) -> Any:
        return self.node.outputs[0]


class Comparison(NamedTuple):
    """A changed part of a model by itself, before and after, as two sources for `Model.runner`."""

    before: Any
    after: Any
    inputs: tuple[Input, ...]
    least_size: int = 8  # for the inputs' unknown sizes


class Change(NamedTuple):
    """What was done to the Pad with that label. It is not `exact` if sums may round otherwise."""

    pad: str
    action: str
    exact: bool = True
    comparison: Callable[[], Comparison] | None = None
    other_pad: str | None = None  # one that it concerns just as much


class Model(ABC):
    """A model file in memory. Only `save` writes, and never to `files`."""

    format: ClassVar[str]
    runtime: ClassVar[str]  # the name of what `runner` uses
    defects: ClassVar[tuple[Rule, ...]] = ()  # the Pads that this runtime gets wrong or refuses
    opset: int | None = None
    lacks_weights = False  # `runner` then makes some up

    def __init__(self, path: Path) -> None:
        self.path = path
        self.files = [path]  # every file or folder that the model is read from

    @abstractmethod
    def pads(self) -> Iterable[Pad]:
        """Return the Pads. Each stays valid while those before it are changed."""

    @abstractmethod
    def node_count(self) -> int:
        """Return the number of operators, in subgraphs and functions too."""

    @abstractmethod
    def inputs(self) -> list[Input]:
        """Return the inputs that a run must be given."""

    def fix_shapes(self, shapes: Mapping[str, Any]) -> None:
        """Declare these shapes, which are known to fit, for the inputs of those names.

        A size is `None` only beside one that was fixed by the name that `inputs` gives it.
        """
        raise PadError(f"the input shapes of {self.format} models cannot be fixed")

    @abstractmethod
    def previous(self, pad: Pad) -> Pad | None:
        """Return the Pad that feeds this one and nothing else, if the two may be merged."""

    def can_restate(self, pad: Pad) -> bool:
        """Whether `pad` as a `NativePad` differs only in that its operands are stored."""
        return False

    def fold(self, pad: Pad, accepts: Callable[[Pad], bool]) -> Change | None:
        """Join `pad` with the operators around it, or raise `NoFoldError` if one declines."""
        return None

    def simplify(
        self, pad: Pad, steps: Sequence[Step], merged: Sequence[Pad] = ()
    ) -> Callable[[], Comparison] | None:
        """`replace` for the clean-up. Return a check of it, against the `merged` Pads if any."""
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
        """Put `steps` in the place of `pad`. Return a check of whatever `probe` leaves out."""

    @abstractmethod
    def save(self, path: Path) -> None:
        """Write a file or folder at `path`, and any companions beside it."""

    @abstractmethod
    def probe(self, pad: Pad, steps: Sequence[Step]) -> Any:
        """Return a source for `runner`: `steps` alone, with one input, "x", like that of `pad`."""

    def widened(self, path: Path) -> Any:
        """If the runtime rounds float16 at will, return a source that runs `path` in float32."""
        return None

    def node_names(self, pad: Pad) -> list[str]:
        """Return what a compiler calls the operators of `pad`."""
        return [pad.name]

    @staticmethod
    @abstractmethod
    def runner(source: Any) -> Runner:
        """Load a model's `Path`, or a probe, on the runtime. This is called in a child process."""
