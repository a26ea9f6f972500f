"""`python -m tensorpad.dialects` prints the table in docs/dialects.md."""

from tensorpad.dialects import NAMES, hiai, operators
from tensorpad.dialects.common.operator import Operator

_MODES = ("constant", "reflect", "symmetric", "edge", "wrap")


def table() -> str:
    """Return every system's order of widths, mode codes and limits, in Markdown."""
    head = ["System", "Order of widths", *_MODES, "Negative widths", "Rank", "Fill passed as"]
    every = [operator for name in NAMES for operator in operators(name)] + [hiai.OPERATOR]
    rows = [head, ["---"] * len(head), *map(_row, every)]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _row(operator: Operator) -> list[str]:
    modes = [_mode(operator, mode) for mode in _MODES]
    fill = (operator.fill_carrier or "the data's type") if modes[0] != "-" else "-"
    return [operator.name, operator.order, *modes, _negative(operator), _ranks(operator), fill]


def _mode(operator: Operator, mode: str) -> str:
    if mode not in operator.spellings:
        return "-"
    names = " ".join(
        f"`{s}`" if isinstance(s, str) else f"**{s}**" for s in operator.spellings[mode]
    )
    overhang = operator.limits.modes[mode].overhang
    return names if overhang is None else f"{names} ≤ n{overhang or ''}"


def _negative(operator: Operator) -> str:
    if not all(limits.negative for limits in operator.limits.modes.values()):
        return "refused"
    first = operator.crops_first
    return f"crop; first in {', '.join(first)}" if first else "crop"


def _ranks(operator: Operator) -> str:
    spans = {mode: _span(limits.ranks) for mode, limits in operator.limits.modes.items()}
    constant, *others = dict.fromkeys(spans.values())
    return f"{constant} in constant mode, else {others[0]}" if others else constant


def _span(ranks: range | None) -> str:
    if ranks is None:
        return "any"
    return f"{ranks[0]}-{ranks[-1]}" if len(ranks) > 1 else str(ranks[0])


if __name__ == "__main__":
    print(table())
