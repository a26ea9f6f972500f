"""Check, on the format's own runtime, that a lowered model computes what the original did."""

import math
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tensorpad.core.errors import MissingExtraError, PadError
from tensorpad.core.spec import PadSpec
from tensorpad.models import feeds
from tensorpad.models.formats import one_line
from tensorpad.models.formats.base import Change, Comparison, Feed, Model
from tensorpad.models.pads import Input, Pad, Shape, padded_shape
from tensorpad.models.steps import Step
from tensorpad.models.worker import WorkerError, isolated
from tensorpad.ops.pad import pad as pad_array

# After a fold, sums are added in a different order. An output may then differ by this fraction of
# its largest magnitude. The keys are item sizes in bytes.
ROUNDING = {2: 1e-2, 4: 1e-4, 8: 1e-9}
MAX_BORDER = 1 << 25
_GUESSING_SECONDS = 1


class VerificationError(PadError):
    """The lowered model differs from the original, or the two could not be compared."""


class _LoadError(WorkerError):
    """The runtime refuses a model before it has seen any input."""


class Rewrite(NamedTuple):
    pad: Pad
    steps: tuple[Step, ...]


class _Run(NamedTuple):
    feed: Feed
    outputs: Sequence[Any] | Mapping[str, Any]


def require_modest_borders(pads: Sequence[Pad]) -> None:
    """Refuse huge borders before they exhaust memory. One damaged byte can make a width huge."""
    for pad in pads:
        if pad.spec is not None and pad.sizes is not None:
            sizes = tuple(size or 1 for size in pad.sizes)
            grown = math.prod(max(size or 0, 0) for size in padded_shape(sizes, pad.spec))
            if grown - math.prod(sizes) > MAX_BORDER:
                raise VerificationError(
                    f"{pad.label} adds over {MAX_BORDER} elements, too many to verify; "
                    "if that is intended, pass --no-verify"
                )


def verify(
    model: Model,
    lowered: Path,
    rewrites: Sequence[Rewrite],
    changes: Sequence[Change],
    inputs: Sequence[Input],
    given: Mapping[str, NDArray[Any]],
) -> str:
    """Compare the whole models, and each changed part. Return a summary, or raise on a mismatch."""
    if not changes:
        return "unchanged, so not run"
    trust_original = not any(
        rule.applies_to(pad, pad.all_traits()) for pad, _ in rewrites for rule in model.defects
    )
    try:
        outcome, found = _check_model(model, lowered, inputs, given, changes, trust_original)
    except _LoadError as error:
        _require_none(_failing_part(model, rewrites, changes))
        raise VerificationError(
            f"{model.runtime} cannot load the model, so --input cannot help; no changed Pad fails "
            f"when run by itself, and --no-verify writes the result anyway: {error}"
        ) from error
    part = _failing_part(model, rewrites, changes)
    if found:
        first, *others = dict.fromkeys(change.pad for change in changes)
        suspects = first + (f" and {len(others)} more" if others else "")
        part = part or f"no Pad differs by itself, and the changes were to {suspects}"
        _require_none(f"the lowered model gives {found}; {part}")
    _require_none(part)
    return f"{outcome}, on made-up weights: the file has none" if model.lacks_weights else outcome


def _failing_part(
    model: Model, rewrites: Sequence[Rewrite], changes: Sequence[Change]
) -> str | None:
    return next(chain(_check_rewrites(model, rewrites), _check_changes(model, changes)), None)


def _check_rewrites(model: Model, rewrites: Sequence[Rewrite]) -> Iterator[str]:
    """Run each rewrite by itself, and compare it with `tp.pad`."""
    for pad, steps in dict.fromkeys(rewrites):
        assert pad.spec is not None and pad.sizes is not None
        if not steps:
            continue
        spec = pad.spec.replace(fill=pad.fill if pad.spec.uses_fill else None)
        with _blaming(f"the rewrite of {pad.label} cannot be checked on {model.runtime}"):
            probe = model.probe(pad, steps)
            dtype = pad.dtype or "float32"
            found = isolated(_differs_from_pad, type(model), probe, spec, pad.sizes, dtype)
        if found:
            yield f"by itself, the rewrite of {pad.label} gives {found}"


def _check_changes(model: Model, changes: Sequence[Change]) -> Iterator[str]:
    """Run each cleaned or folded part by itself, before and after."""
    seen = set()
    for change in changes:
        if change.comparison is None:
            continue
        with _blaming(f"the change to {change.pad} cannot be checked on {model.runtime}"):
            comparison = change.comparison()
            if isinstance(comparison.after, bytes):
                if comparison in seen:
                    continue
                seen.add(comparison)
            found = isolated(_parts_differ, type(model), comparison, change.exact)
        if found:
            yield f"by itself, {change.pad}, {change.action}, gives {found}"


def _check_model(
    model: Model,
    lowered: Path,
    inputs: Sequence[Input],
    given: Mapping[str, NDArray[Any]],
    changes: Sequence[Change],
    trust_original: bool,
) -> tuple[str, str | None]:
    """Run both whole models. Return a summary, and a description of any difference."""
    kind, size = type(model), bytes_in(model.files)
    exact = all(change.exact for change in changes)
    reference = model.path if trust_original else lowered
    try:
        runs = isolated(_first_runs, kind, reference, inputs, given, model_bytes=size)
    except WorkerError as error:
        if trust_original and isinstance(error, _LoadError):
            raise
        sizes = (size for entry in inputs for size in entry.shape or ())
        guessed = not given and not all(isinstance(size, int) for size in sizes)
        remedy = "if a dynamic axis takes only some lengths, fix it with --shape, or " * guessed
        raise VerificationError(
            f"{model.runtime} cannot run the {'original' if trust_original else 'lowered'} model; "
            f"{remedy}give inputs that it accepts with --input, or pass --no-verify: {error}"
        ) from error
    if not trust_original:
        return f"each rewrite equals tp.pad on {model.runtime}, which mishandles the original", None
    agreement = "bit for bit" if exact else "within rounding"
    with _blaming(f"the lowered model fails on {model.runtime}"):
        found = isolated(_differs, kind, lowered, runs, exact, True, model_bytes=size)
        # Where the runtime rounds to float16 depends on the operators around a value.
        if found and (wide := model.widened(reference)):
            agreement, floor = "within float16's rounding", ROUNDING[2]
            found = isolated(_differs, kind, lowered, runs, False, True, floor, model_bytes=size)
        # A deep model magnifies rounding errors, and after an ArgMax they can be of any size. So
        # compare once more with float16 computed as float32.
        if found and wide:
            agreement, size = "when float16 is computed as float32", 2 * size
            runs = isolated(_first_runs, kind, wide, inputs, given, model_bytes=size)
            result = model.widened(lowered)
            found = isolated(_differs, kind, result, runs, exact, True, model_bytes=size)
    sets = "1 set" if len(runs) == 1 else f"{len(runs)} sets"
    return f"outputs agree {agreement} on {model.runtime}, for {sets} of inputs", found


def difference(expected: Any, actual: Any, exact: bool, floor: float = 0) -> str | None:
    """Say how two outputs differ, if they do. An output may be a list or dict of arrays.

    Unless they must be `exact`, floats have the tolerance of their type, and at least `floor`.
    """
    if isinstance(expected, dict) and isinstance(actual, dict) and expected.keys() == actual.keys():
        expected, actual = list(expected.values()), [actual[key] for key in expected]
    if isinstance(expected, (list, tuple)):
        if not isinstance(actual, (list, tuple)) or len(expected) != len(actual):
            return "a different number of outputs"
        found = (difference(*pair, exact, floor) for pair in zip(expected, actual, strict=True))
        return next(filter(None, found), None)
    expected, actual = np.asarray(expected), np.asarray(actual)
    if expected.shape != actual.shape or expected.dtype != actual.dtype:
        return (
            f"{actual.dtype}{list(actual.shape)} instead of {expected.dtype}{list(expected.shape)}"
        )
    same = expected == actual if expected.dtype.kind == "O" else _same_bits(expected, actual)
    if same.all():
        return None
    if expected.dtype.kind in "OSU":
        return f"different values in {np.count_nonzero(~same)} of {same.size} elements"
    wide = complex if expected.dtype.kind == "c" else float
    with np.errstate(all="ignore"):
        first, second = expected.astype(wide), actual.astype(wide)
        errors, scale = np.abs(first - second), np.abs(first[np.isfinite(first)]).max(initial=0)
    if "float" in expected.dtype.name:
        same = same | (np.isnan(first) & np.isnan(second))
        if not exact:
            same = same | (errors <= max(ROUNDING.get(expected.itemsize, 0), floor) * scale)
    if same.all():
        return None
    return (
        f"different values in {np.count_nonzero(~same)} of {same.size} elements "
        f"(off by up to {errors[~same].max():.3g}, where the largest value is {scale:.3g})"
    )


def _same_bits(first: NDArray[Any], second: NDArray[Any]) -> NDArray[np.bool_]:
    raw = np.dtype((np.void, first.itemsize))
    return np.asarray(first.view(raw) == second.view(raw))


@contextmanager
def _blaming(subject: str) -> Iterator[None]:
    try:
        yield
    except MissingExtraError:
        raise
    except PadError as error:
        raise VerificationError(f"{subject}; --no-verify skips the check: {error}") from error


def _require_none(found: str | None) -> None:
    if found:
        raise VerificationError(f"verification failed, nothing written: {found}")


def bytes_in(paths: Iterable[Path]) -> int:
    files = {file for path in paths for file in (path, *path.rglob("*")) if file.is_file()}
    return sum(file.stat().st_size for file in files)


# The rest runs in the child process.


def _first_runs(
    kind: type[Model], source: Any, inputs: Sequence[Input], given: Mapping[str, NDArray[Any]]
) -> list[_Run]:
    """Return the first two feeds that the model accepts, with its outputs."""
    try:
        run = kind.runner(source)
    except MissingExtraError:
        raise
    except Exception as error:
        raise _LoadError(one_line(error)) from error
    runs, errors = [], []
    times: list[float] = []
    for feed in feeds.candidates(inputs, given):
        start = time.process_time()
        try:
            runs.append(_Run(feed, run(feed)))
        except Exception as error:
            errors.append(error)
        times.append(time.process_time() - start)
        # Limit the time: a broken model fails at every size, and larger sizes take longer.
        if len(runs) == 2 or sum(times) > _GUESSING_SECONDS + 20 * times[0]:
            break
    if not runs:
        raise errors[0]
    return runs


def _differs(
    kind: type[Model],
    source: Any,
    runs: Sequence[_Run],
    exact: bool,
    names_output: bool = False,
    floor: float = 0,
) -> str | None:
    run = kind.runner(source)
    for feed, outputs in runs:
        expected, actual = _by_name(outputs), _by_name(run(feed))
        if len(expected) != len(actual):
            return "a different number of outputs"
        for (name, first), second in zip(expected.items(), actual.values(), strict=True):
            if found := difference(first, actual.get(name, second), exact, floor):
                return f"{found} in the output {name!r}" if names_output else found
    return None


def _by_name(outputs: Sequence[Any] | Mapping[str, Any]) -> Mapping[Any, Any]:
    return outputs if isinstance(outputs, Mapping) else dict(enumerate(outputs))


def _parts_differ(kind: type[Model], comparison: Comparison, exact: bool) -> str | None:
    run, runs, random = kind.runner(comparison.before), [], np.random.default_rng(0)
    dynamic = any(not isinstance(size, int) for e in comparison.inputs for size in e.shape or ())
    for length in (comparison.least_size, comparison.least_size + 3)[: 1 + dynamic]:
        feed = {}
        for name, declared, dtype, _ in comparison.inputs:
            shape = tuple(size if isinstance(size, int) else length for size in declared or ())
            feed[name] = feeds.sample(shape, dtype, random, varied=True)
        runs.append(_Run(feed, run(feed)))
    return _differs(kind, comparison.after, runs, exact)


def _differs_from_pad(
    kind: type[Model], probe: Any, spec: PadSpec, shape: Shape, dtype: str
) -> str | None:
    runs, random = [], np.random.default_rng(0)
    for extra in (0, 3) if None in shape else (0,):
        sizes = tuple(
            _least_size(spec, axis) + extra if size is None else size
            for axis, size in enumerate(shape)
        )
        if math.prod(size or 0 for size in padded_shape(sizes, spec)) > feeds.MAX_ELEMENTS:
            raise PadError(f"its output has over {feeds.MAX_ELEMENTS} elements")
        data = feeds.sample(sizes, dtype, random, varied=True)
        runs.append(_Run({"x": data}, [pad_array(data, spec)]))
    return _differs(kind, probe, runs, exact=True)


def _least_size(spec: PadSpec, axis: int) -> int:
    before, after = spec.widths[axis]
    mirrored = max(before, after, 0) if spec.modes[axis] in ("reflect", "symmetric") else 0
    return 1 + mirrored - min(before, 0) - min(after, 0)
