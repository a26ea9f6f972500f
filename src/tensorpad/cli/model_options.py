"""The options that `inspect` and `lower` share."""

import re
from pathlib import Path

import click


def _shapes(
    context: click.Context, option: click.Parameter, values: tuple[str, ...]
) -> dict[str, tuple[int, ...]]:
    shapes: dict[str, tuple[int, ...]] = {}
    for value in values:
        name, _, sizes = value.rpartition("=")
        sizes = sizes.strip(" []()")
        if not re.fullmatch(r"([0-9]{1,18} *([,x] *|$))*", sizes):
            raise click.BadParameter(f"{value!r} is not a shape; write it like image=1,3,224,224")
        shape = tuple(int(size) for size in re.findall("[0-9]+", sizes))
        if shapes.setdefault(name, shape) != shape:
            raise click.BadParameter(f"{value!r} contradicts an earlier --shape")
    return shapes


model_argument = click.argument("model", type=click.Path(path_type=Path))
target_option = click.option(
    "--target",
    "-t",
    "targets",
    multiple=True,
    metavar="TARGET",
    help="A name from 'tensorpad targets', or a TOML profile. Repeat it for more targets.",
)
strict_option = click.option("--strict", is_flag=True, help="Fail on unknowns and warnings too.")
compile_option = click.option(
    "--compile",
    "compiles",
    is_flag=True,
    help="Run the target's real compiler, whose verdict overrules the profile.",
)
shape_option = click.option(
    "--shape",
    "shapes",
    multiple=True,
    metavar="[NAME=]1,3,224,224",
    callback=_shapes,
    help="Give an input a fixed shape, or a named axis a size as in frames=64. May be repeated.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
