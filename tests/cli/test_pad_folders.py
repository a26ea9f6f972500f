import os

import numpy as np
import pytest

from support.pad_command import run, succeeds


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("a.npy", [1])
    np.save("b.npy", [1, 2, 3])


def test_several_files_go_into_a_new_folder():
    assert succeeds("a.npy", "b.npy", "out/new", "--to", 4) == "out/new: 2 of 2 files padded\n"
    assert np.load("out/new/a.npy").tolist() == [1, 0, 0, 0]
    assert np.load("out/new/b.npy").tolist() == [1, 2, 3, 0]


def test_one_file_goes_into_a_folder_too():
    succeeds("a.npy", "out/", "--multiple", 2)
    succeeds("b.npy", "out", "--multiple", 2)
    assert [np.load(f"out/{name}.npy").size for name in "ab"] == [2, 4]


def test_bad_files_are_reported_and_good_ones_written(tmp_path):
    (tmp_path / "empty.npy").touch()
    result = run("empty.npy", "b.npy", "absent.npy", "a.npy", "out", "--to", 2)
    assert result.exit_code == 2
    named = [line.split(": ")[1] for line in result.stderr.splitlines()]
    assert named == ["empty.npy", "b.npy", "absent.npy"]
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["a.npy"]
    assert result.stdout == "out: 1 of 4 files padded\n"


def test_a_bad_option_is_reported_once(tmp_path):
    result = run("a.npy", "b.npy", "out", "--width", 1, "--mode", "circular")
    assert (result.exit_code, len(result.stderr.splitlines())) == (2, 1)
    assert not (tmp_path / "out").exists()


def test_two_inputs_of_one_name_do_not_overwrite_each_other(tmp_path):
    (tmp_path / "other").mkdir()
    np.save("other/a.npy", [5])
    result = run("a.npy", "other/a.npy", "out", "--to", 2)
    assert result.exit_code == 2
    assert f"{os.path.join('out', 'a.npy')} is the result for a.npy" in result.stderr
    assert np.load("out/a.npy").tolist() == [1, 0]


def test_inputs_are_not_overwritten_through_their_folder():
    result = run("a.npy", "b.npy", ".", "--width", 1)
    assert (result.exit_code, result.stderr.count("is an input")) == (2, 2)
    assert np.load("a.npy").tolist() == [1]


@pytest.mark.parametrize("last", ["b.npy", "new.npy"])
def test_a_forgotten_folder_is_noticed(last):
    result = run("a.npy", "a.npy", last, "--width", 1)
    assert result.exit_code == 2
    assert "must be a folder" in result.stderr
    assert np.load("b.npy").tolist() == [1, 2, 3]
