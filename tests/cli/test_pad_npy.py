import os
import pickle
import signal
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.pad_command import refuses, run, succeeds, warns
from support.reference import assert_same, reference_pad
from support.strategies import counting, shapes, specs
from tensorpad.cli import blocks


@pytest.fixture
def source(tmp_path):
    np.save(tmp_path / "in.npy", counting((2, 3), "uint8"))
    return tmp_path / "in.npy"


@pytest.fixture
def output(tmp_path):
    return tmp_path / "out.npy"


@pytest.mark.parametrize(
    ("options", "widths", "keywords"),
    [
        ("--width 2", 2, {}),
        ("--width 0", 0, {}),
        ("--width 1,2 --mode reflect", (1, 2), {"mode": "reflect"}),
        ("--width [[1,2],[0,0]] --fill 7", [(1, 2), (0, 0)], {"constant_values": 7}),
        ("--width (1,2),(0,3)", [(1, 2), (0, 3)], {}),
        ("--width 1,2 --axes -1 --mode wrap", [(0, 0), (1, 2)], {"mode": "wrap"}),
        ("--width [[1,0],[0,2]] --axes 1,0", [(0, 2), (1, 0)], {}),
        ("--width {1:2}", [(0, 0), (2, 2)], {}),
        ("--width 2 --mode mean", 2, {"mode": "mean"}),
        ("--width 3 --mode linear_ramp --axes 1", [(0, 0), (3, 3)], {"mode": "linear_ramp"}),
        ("--to square", [(0, 1), (0, 0)], {}),
        ("--to 4,4", [(0, 2), (0, 1)], {}),
        ("--to 6 --align center", [(2, 2), (1, 2)], {}),
        ("--to None,5 --align end", [(0, 0), (2, 0)], {}),
        ("--to 5 --axes 0", [(0, 3), (0, 0)], {}),
        ("--multiple 4 --align end,start", [(2, 0), (0, 1)], {}),
        ("--multiple 1,5 --mode edge", [(0, 0), (0, 2)], {"mode": "edge"}),
        ("--multiple 4 --axes 1", [(0, 0), (0, 1)], {}),
    ],
)
def test_options(source, output, options, widths, keywords):
    said = succeeds(source, output, *options.split())
    expected = np.pad(np.load(source), widths, **keywords)
    assert_same(np.load(output), expected)
    assert said == f"{output}: (2, 3) -> {expected.shape}\n"


def test_cropping(source, output):
    succeeds(source, output, "--width", "-1,1", "--axes", 1)
    assert np.load(output).tolist() == [[2, 3, 0], [5, 6, 0]]
    succeeds(source, output, "--to", "3,1", "--crop", "--align", "center")
    assert np.load(output).tolist() == [[2], [5], [0]]


@pytest.mark.parametrize(
    ("array", "text", "value"),
    [
        (np.array([1]), str(2**63 - 1), 2**63 - 1),
        (np.array([1], ">f4"), "-inf", -np.inf),
        (np.array([1.0]), "NaN", np.nan),
        (np.array([1j]), "1+2j", 1 + 2j),
        (np.array([False]), "true", True),
        (np.array(["abc"]), "007", "007"),
        (np.array(["2020-01-01"], "M8[D]"), "NaT", "NaT"),
        (np.array([(1, 2.0)], "i2,f4"), "3,0.5", (3, 0.5)),
    ],
)
def test_fills(source, output, array, text, value):
    np.save(source, array)
    succeeds(source, output, "--width", "1,0", "--fill", text)
    assert_same(np.load(output), np.array([value, array[0]], array.dtype))


@given(st.data(), shapes(), st.sampled_from(["u1", ">f4"]), st.sampled_from("CF"))
def test_any_cut_into_blocks_gives_the_same_file(tmp_path_factory, data, shape, dtype, order):
    folder = tmp_path_factory.mktemp("blocks")
    array = np.asarray(counting(shape, dtype), order=order)
    spec = data.draw(specs(shape, max_width=5, interior=False).filter(lambda s: not s.crop_first))
    expected = reference_pad(array, spec.widths, spec.modes)
    np.save(folder / "in.npy", array)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "BLOCK_BYTES", expected.nbytes // data.draw(st.integers(1, 30)))
        mode = ",".join(spec.modes) or "edge"
        succeeds(folder / "in.npy", folder / "out.npy", "--width", spec.widths, "--mode", mode)
    padded = np.load(folder / "out.npy")
    assert_same(padded, expected)
    assert padded.flags.f_contiguous if array.flags.fnc else padded.flags.c_contiguous


def test_blocks_get_their_part_of_a_fill_and_whole_axes_for_statistics(source, output, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 2)
    succeeds(source, output, "--width", "1,0", "--axes", 0, "--fill", "7,8,9")
    assert np.load(output).tolist() == [[7, 8, 9], [1, 2, 3], [4, 5, 6]]
    succeeds(source, output, "--width", 1, "--axes", 1, "--mode", "maximum")
    assert np.load(output).tolist() == [[3, 1, 2, 3, 3], [6, 4, 5, 6, 6]]


def test_neither_file_is_held_in_memory(source, output):
    np.save(source, np.ones((1, 4096, 4096), "uint8"))
    succeeds(source, output, "--width", 0)  # imports
    tracemalloc.start()
    succeeds(source, output, "--width", 8, "--axes", "1,2", "--mode", "reflect")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 << 20
    assert np.load(output).all()


def test_a_table_of_many_columns(source, output):
    np.save(source, np.ones(2, [(f"column_{n}", "f4") for n in range(1000)]))
    succeeds(source, output, "--width", 1)
    assert np.load(output, max_header_size=1 << 20)["column_999"].tolist() == [0, 1, 1, 0]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("", "give one of"),
        ("--width 1 --to 4", "give one of"),
        ("--width 1 --crop", "--crop goes with --to"),
        ("--width 1 --align end", "--align goes with"),
        ("--to 4 --align left", "not 'left'"),
        ("--width wide", "'wide' is not a number"),
        ("--to 640x480", "in the order of the axes, such as 480,640"),
        ("--to square --axes 0", "a square has 2 axes, not 1"),
        ("--width 1.5", "integers, not 1.5"),
        ("--width 1,2,3", "a pair for each of 2 axes"),
        ("--width -2", "axis 0 of length 2 gives the negative length -2"),
        ("--width 10000000000000000000", "overflows"),
        ("--width 1000000000", "the disk has"),
        ("--width 1 --mode replicate", "did you mean 'edge'"),
        ("--width 1 --axes 2", "axis 2, but the array has rank 2"),
        ("--width 1 --fill 300", "does not fit uint8"),
        ("--width 1 --fill 1,2,3", "axis 1, which is padded"),
        ("--to 2,2", "axis 1 has length 3, more than the target's 2"),
        ("--to 2,3,4", "--to has 3 entries for 2 axes"),
        ("--multiple 0", "1 or more"),
    ],
)
def test_bad_options_leave_the_old_output(source, output, options, cause):
    output.write_text("precious")
    assert cause in refuses(source, output, *options.split())


def test_an_error_while_writing_leaves_the_old_output(source, output):
    np.save(source, np.zeros((0, 3)))
    output.write_text("precious")
    assert "axis 0 is empty" in refuses(source, output, "--width", 1, "--mode", "edge")


def test_every_truncation_is_refused(source, output):
    whole = source.read_bytes()
    for length in [*range(0, len(whole), 7), len(whole) - 1]:
        source.write_bytes(whole[:length])
        said = refuses(source, output, "--width", 1)
    assert "truncated" in said


@pytest.mark.parametrize("shape", [b"(2, -3)", b"(2, 3 ,", b"('2',3)", b"(9" + b"9" * 30 + b",)"])
def test_a_damaged_header_is_refused(source, output, shape):
    whole = source.read_bytes().replace(b"(2, 3)", shape)
    source.write_bytes(whole.replace(b" " * (len(shape) - 6) + b"\n", b"\n"))
    assert "not a valid .npy" in refuses(source, output, "--width", 1)


class _LeavesAMark:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_nothing_is_unpickled(source, output, tmp_path):
    np.save(source, np.array([_LeavesAMark(tmp_path / "mark")]))
    assert "pickled" in refuses(source, output, "--width", 1)
    source.write_bytes(pickle.dumps(_LeavesAMark(tmp_path / "mark")))
    assert "not a valid .npy" in refuses(source, output, "--width", 1)


def test_bad_paths(source, output, tmp_path):
    assert "No such file" in refuses(tmp_path / "absent.npy", output, "--width", 1)
    assert "is not a folder" in refuses(source, tmp_path / "absent" / "out.npy", "--width", 1)
    assert "not as .png" in refuses(source, tmp_path / "out.png", "--width", 1)
    (tmp_path / "folder").mkdir()
    assert "is a folder" in refuses(tmp_path / "folder", output, "--width", 1)
    assert r"[red]\x1b\n" in refuses(tmp_path / "[red]\x1b\n.npy", output, "--width", 1)


@pytest.mark.skipif(os.name != "posix", reason="Windows has no pipes among its files")
def test_a_pipe_is_neither_read_nor_replaced(source, output, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    assert "not a regular file" in refuses(source, tmp_path / "pipe", "--width", 1)
    assert "not a file" in refuses(tmp_path / "pipe", output, "--width", 1)


@pytest.mark.skipif(os.name != "posix", reason="Windows has no permission bits")
def test_a_file_is_replaced_through_its_link_with_its_permissions(source, output):
    source.chmod(0o640)
    output.symlink_to(source)
    succeeds(source, output, "--width", 1)
    assert output.is_symlink()
    assert source.stat().st_mode & 0o777 == 0o640
    assert_same(np.load(source), np.pad(counting((2, 3), "uint8"), 1))


def test_a_second_array_in_the_file_is_pointed_out(source, output):
    source.write_bytes(source.read_bytes() * 2)
    assert "134 bytes after its first array" in run(source, output, "--width", 1).stderr
    assert "must not replace the input" in refuses(source, source, "--width", 1)


@pytest.mark.parametrize(
    "number",
    [number for number in signal.Signals if number.name in ("SIGINT", "SIGTERM", "SIGHUP")],
)
def test_an_interrupt_leaves_nothing_behind(source, output, monkeypatch, number):
    monkeypatch.setattr(blocks, "release_pages", lambda *_: signal.raise_signal(number))
    output.write_text("precious")
    usual = signal.default_int_handler if number == signal.SIGINT else signal.SIG_DFL
    handler = signal.signal(number, usual)  # a shell may ignore it
    assert run(source, output, "--width", 1).exit_code == 128 + number
    signal.signal(number, handler)
    assert sorted(source.parent.iterdir()) == [source, output]
    assert output.read_text() == "precious"


@pytest.mark.skipif(os.name != "posix", reason="not for Windows, which has no SIGHUP")
def test_nohup_is_respected(source, output, monkeypatch):
    monkeypatch.setattr(blocks, "release_pages", lambda *_: signal.raise_signal(signal.SIGHUP))
    handler = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    succeeds(source, output, "--width", 1)
    signal.signal(signal.SIGHUP, handler)
    assert np.load(output).shape == (4, 5)


def test_the_next_run_names_what_a_killed_run_left(source, output):
    script = (
        "from tensorpad.cli import blocks, main;"
        "blocks.release_pages = lambda *_: input('writing\\n'); main()"
    )
    command = [sys.executable, "-c", script, "pad", source, output, "--width", "1"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        assert other.stdout.readline().strip() == b"writing"
        if os.name == "posix":  # its lock shows that it still runs
            succeeds(source, output, "--width", 1)
        other.kill()
        other.wait()
    (stage,) = source.parent.glob(".tensorpad-*")
    assert f"{stage.name} holds the unfinished output" in warns(source, output, "--width", 1)


def test_an_unused_fill_is_pointed_out(source, output):
    result = run(source, output, "--width", 1, "--mode", "edge", "--fill", 3)
    assert (result.exit_code, result.stderr) == (0, "Warning: only constant mode uses --fill\n")


def test_a_terminal_gets_a_progress_bar(source, output):
    command = [sys.executable, "-m", "tensorpad", "pad", source, output, "--width", "1"]
    environment = os.environ | {"FORCE_COLOR": "1", "TERM": "xterm"}
    done = subprocess.run(command, env=environment, capture_output=True, check=True)
    assert b"100%" in done.stderr
