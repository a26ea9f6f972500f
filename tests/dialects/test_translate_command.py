import shlex

import pytest
from click.testing import CliRunner

from tensorpad.cli import main


def run(line):
    return CliRunner().invoke(main, ["translate", *shlex.split(line)])


@pytest.mark.parametrize(
    ("line", "printed"),
    [
        (
            "--from torch --to onnx --rank 4 1,2,3,4",
            'op.Pad(x, pads=[0, 0, 3, 1, 0, 0, 4, 2], mode="constant")',
        ),
        (
            "--from torch --to onnx --rank 1 -1,2 --fill -inf",
            'op.Pad(x, pads=[-1, 2], constant_value=float("-inf"), mode="constant")',
        ),
        (
            "--from torch --to numpy --rank 2 --mode edge '(1, 2)'",
            'np.pad(x, ((0, 0), (1, 2)), mode="edge")',
        ),
        ("--from nd4j --to numpy --mode 2 [[1,2]]", 'np.pad(x, ((1, 2),), mode="symmetric")'),
        ("--from tf --to numpy --mode reflect 1,2", 'np.pad(x, ((1, 2),), mode="reflect")'),
        ("--from numpy --to tf --rank 1 3", 'tf.pad(x, [[3, 3]], mode="CONSTANT")'),
        ("--from numpy --to tf --rank 2 1,2,3,4", 'tf.pad(x, [[1, 2], [3, 4]], mode="CONSTANT")'),
        ("--from numpy --to tf --shape N,3 {1:2}", 'tf.pad(x, [[0, 0], [2, 2]], mode="CONSTANT")'),
        *[
            (
                f"--from opencv --to numpy --rank 2 --mode {mode} 1,2,3,4",
                'np.pad(x, ((1, 2), (3, 4)), mode="reflect")',
            )
            for mode in ("20", "cv2.BORDER_DEFAULT")
        ],
        ("--from xla --to xla 1,-2,3", "jax.lax.pad(x, x.dtype.type(0), [(1, -2, 3)])"),
        (
            "--from opencv --to tf --rank 2 --mode BORDER_REFLECT 1,2,3,4",
            'tf.pad(x, [[1, 2], [3, 4]], mode="SYMMETRIC")',
        ),
        (
            "--from opencv --to opencv --shape ?,?,3 --fill 1,2,3 1,1,1,1",
            "cv2.copyMakeBorder(x, 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=(1, 2, 3))",
        ),
        (
            "--from paddle-lite --to paddle --rank 4 --mode 2 --data-format NHWC 1,2,3,4",
            'paddle.nn.functional.pad(x, [3, 4, 1, 2], mode="replicate", data_format="NHWC")',
        ),
        (
            "--from onnx --to torch --rank 3 --axes -2 --fill 300 --dtype int16 1,2",
            'torch.nn.functional.pad(x, (0, 0, 1, 2), mode="constant", value=300)',
        ),
    ],
)
def test_prints_the_call(line, printed):
    result = run(line)
    assert (result.exit_code, result.stdout) == (0, printed + "\n"), result.output


def test_conditions_go_to_standard_error():
    line = "--from numpy --to tf --mode reflect 2"
    assert "note: reflect by 2 needs axis 0 to have length 3" in run(f"{line} --rank 1").stderr
    assert run(f"{line} --shape 3").stderr == ""


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("--from tf --to torch --mode SYMMETRIC 0,0,1,1", "no symmetric mode"),
        ("--from opencv --to tf --rank 2 --mode reflect 1,1,1,1", "ambiguous"),
        ("--from xla --to tf --mode edge 1,1,0", "XLA has no mode 'edge'"),
        ("--from torch --to onnx 1,1", "give rank or shape"),
        ("--from torch --to onnx --rank 1 1,1,2,2", "has rank 1"),
        ("--from torch --to onnx --rank 1 --shape 2,2 1,1", "rank is 1"),
        ("--from torch --to onnx --rank 1 1.5,1", "must hold integers"),
        ("--from torch --to onnx --rank 1 one,two", "must be numbers"),
        ("--from torch --to onnx --rank 1 ''", "must be numbers"),
        ("--from torch --to onnx --rank 1 --fill \"'a'\" 1,1", "must be a number"),
        ("--from torch --to onnx --rank 1 --dtype floot 1,1", "unknown dtype"),
        ("--from torch --to onnx --rank 1 --axes 0 1,1", "belongs to --from onnx"),
        ("--from torch --to onnx --rank 2 --mode mirror 1,1", "no mode 'mirror'"),
        ("--from torch --to caffe --rank 1 1,1", "unknown dialect"),
        ("--from tf --to onnx 1,1,1", "shape [rank, 2]"),
        ("--from tf --to onnx --mode reflect --fill 1 1,1", "--fill belongs to constant mode"),
    ],
)
def test_a_refusal_is_one_line_and_status_2(line, reason):
    result = run(line)
    assert (result.exit_code, result.stdout) == (2, "")
    assert reason in result.stderr
    assert len(result.stderr.splitlines()) == 1
