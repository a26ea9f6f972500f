"""A Paddle inference model on disk: a program, and its weights under the same stem."""

from pathlib import Path

from tensorpad.core.errors import PadError
from tensorpad.files import copy_contents
from tensorpad.models.formats.paddle.legacy import LegacyProgram
from tensorpad.models.formats.paddle.pir import PirProgram
from tensorpad.models.formats.paddle.program import Program

WEIGHTS = ".pdiparams"
_SUFFIXES = (".pdmodel", ".json")


def program_file(path: Path) -> Path:
    """Return `path`, or the only program in that folder."""
    if not path.is_dir():
        return path
    found = [file for file in sorted(path.iterdir()) if _is_program(file)]
    if len(found) != 1:
        names = ", ".join(file.name for file in found)
        raise PadError(
            f"{path} holds several Paddle programs; name one of {names}"
            if found
            else f"{path} is a folder, and holds no SavedModel or Paddle model"
        )
    return found[0]


def _is_program(file: Path) -> bool:
    if file.suffix.lower() not in _SUFFIXES or not file.is_file():
        return False
    with file.open("rb") as stream:  # a model's folder often holds JSON settings too
        return file.suffix.lower() == ".pdmodel" or b'"base_code"' in stream.read(256)


def read_program(file: Path) -> Program:
    kind = PirProgram if file.suffix.lower() == ".json" else LegacyProgram
    return kind(file.read_bytes())


def companions(file: Path) -> list[Path]:
    beside = (file.with_suffix(suffix) for suffix in (WEIGHTS, f"{WEIGHTS}.info"))
    return [each for each in beside if each.exists()]


def write(program: Program, source: Path, path: Path) -> None:
    """Write a file with the weights beside it, or a folder if `path` has no program's suffix."""
    file = program_file(source)
    if program.has_weights and not file.with_suffix(WEIGHTS).is_file():
        raise PadError(
            f"the weights of {file} are missing: there is no {file.with_suffix(WEIGHTS)}"
        )
    copies = {
        each: path.with_name(path.stem + each.name[len(file.stem) :]) for each in companions(file)
    }
    if path.suffix.lower() not in _SUFFIXES:
        path.mkdir()
        others = set(source.iterdir()) - {file} if source.is_dir() else copies
        copies = {each: path / each.name for each in others}
        path /= file.name
    elif path.suffix.lower() != program.suffix:
        raise PadError(f"the result is a {program.suffix} program, so it cannot be {path.name}")
    for each, destination in copies.items():
        copy_contents(each, destination)
    path.write_bytes(program.serialize())
