"""Saves the models of `CASES` with Paddle: `export.py FOLDER [unclipped]`.

With FLAGS_enable_pir_api=0 they are `.pdmodel` programs. "unclipped" keeps the XShape outputs.
"""

import sys
from typing import Any, NamedTuple

MODES = {"constant": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}


class Case(NamedTuple):
    shape: tuple[int, ...]
    pad: list[int]  # as `paddle.nn.functional.pad` takes them
    widths: list[tuple[int, int]]  # as NumPy does
    mode: str = "constant"
    value: Any = 0.0
    data_format: str | None = None
    dtype: str = "float32"
    dynamic: bool = False
    as_tensor: bool = False


NONE, PLANE, UNEVEN = (0, 0), (1, 1, 3, 4), [(0, 0), (0, 0), (0, 1), (1, 2)]
CASES = {
    "tensor": Case(PLANE, [1, 2, 0, 1], UNEVEN, "reflect", as_tensor=True),
    "fill": Case(PLANE, [1, 2, 0, 1], UNEVEN, value=1.5),
    "even_fill": Case(PLANE, [1, 1, 1, 1], [NONE, NONE, (1, 1), (1, 1)], value=float("-inf")),
    "line_fill": Case((1, 3, 4), [1, 2], [NONE, NONE, (1, 2)], value=2.0),
    "volume_fill": Case(
        (1, *PLANE), [1, 2, 0, 1, 1, 0], [NONE, NONE, (1, 0), *UNEVEN[2:]], value=1.0
    ),
    "all_axes": Case(PLANE, [1, 0, 0, 2, 0, 0, 1, 1], [(1, 0), (0, 2), NONE, (1, 1)], value=3.0),
    "integers": Case(PLANE, [1, 2, 0, 1], UNEVEN, "reflect", dtype="int64"),
    "crop": Case(PLANE, [-1, 2, 0, 1], [NONE, NONE, (0, 1), (-1, 2)]),
    "crop_circular": Case(PLANE, [-1, 2, 0, 1], [NONE, NONE, (0, 1), (-1, 2)], "circular"),
}
for mode in MODES:
    CASES |= {
        mode: Case(PLANE, [1, 2, 0, 1], UNEVEN, mode),
        f"{mode}_even": Case(PLANE, [1, 2, 1, 2], [NONE, NONE, (1, 2), (1, 2)], mode),
        f"{mode}_dynamic": Case((2, 2, 3, 4), [1, 2, 0, 1], UNEVEN, mode, dynamic=True),
        f"{mode}_nhwc": Case((1, 3, 4, 2), [1, 2, 0, 1], [*UNEVEN[1:], NONE], mode, 0.0, "NHWC"),
        f"{mode}_line": Case((1, 3, 4), [1, 2], [NONE, NONE, (1, 2)], mode, 0.0, "NCL"),
        f"{mode}_nlc": Case((1, 3, 4), [1, 2], [NONE, (1, 2), NONE], mode, 0.0, "NLC"),
        f"{mode}_volume": Case((1, *PLANE), [1, 2, 0, 1, 0, 0], [NONE, *UNEVEN], mode),
    }


def main(folder, unclipped=False):
    import paddle
    from paddle.nn.functional import pad

    class Network(paddle.nn.Layer):
        def __init__(self, call, weighted):
            super().__init__()
            self.call = call
            self.conv = paddle.nn.Conv2D(1, 2, 3) if weighted else paddle.nn.Identity()

        def forward(self, x):
            return self.conv(self.call(x))

    def save(name, call, shape=PLANE, dtype="float32", weighted=False):
        inputs = [paddle.static.InputSpec(shape, dtype, "x")]
        network = Network(call, weighted)
        paddle.jit.save(network, f"{folder}/{name}/m", inputs, clip_extra=not unclipped)

    def padder(case):
        layout = case.data_format or {3: "NCL", 4: "NCHW", 5: "NCDHW"}[len(case.shape)]

        def call(x):
            widths = paddle.to_tensor(case.pad, "int32") if case.as_tensor else case.pad
            return pad(x, widths, case.mode, case.value, layout)

        return call

    def branches(x):
        return paddle.static.nn.cond(
            paddle.mean(x) > 0,
            lambda: pad(x, [1, 2, 0, 1], "reflect"),
            lambda: pad(x, [1, 2, 0, 1], value=2.0),
        )

    def chain(x):
        return pad(pad(pad(x, [0, 0, 0, 0, 1, 0, 0, 1]), [0, 0, 0, 0, 2, 0, 0, 2]), [0, 0, 0, 0])

    for name, case in CASES.items():
        save(name, padder(case), [None if case.dynamic else n for n in case.shape], case.dtype)
    save("weighted", padder(CASES["reflect"]), weighted=True)
    save("chain", chain)
    if all(paddle.get_flags("FLAGS_enable_pir_api").values()):  # or Paddle 3 fails on branches
        save("branches", branches)


if __name__ == "__main__":
    main(*sys.argv[1:])
