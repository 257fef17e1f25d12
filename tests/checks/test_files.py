"""Outputs: never over an input, and otherwise as an ordinary write would make them."""

import csv
import io
import os
import signal
import subprocess
import sys

import numpy as np
import pytest

import reidlib
from reidlib.checks.files import all_or_nothing, replacing
from reidlib.core.table import Table
from reidlib.formats.spreadsheet import write_csv


@pytest.fixture
def file(tmp_path, small):
    small.save(tmp_path / "a.npz")
    return tmp_path / "a.npz"


@pytest.mark.parametrize("alias", [None, os.symlink, os.link])
def test_no_output_replaces_an_input_under_any_name(tmp_path, file, small, refusal, alias):
    before, out = file.read_bytes(), tmp_path / "other.csv" if alias else file
    if alias:
        alias(file, out)
    small.save(tmp_path / "b.npz")
    assert "is an input" in refusal("evaluate", file, "--matches", out, "--force")
    assert "is an input" in refusal("compare", tmp_path / "b.npz", file, "--latex", out, "--force")
    assert file.read_bytes() == before


def test_nor_a_file_of_an_input_folder(tmp_path, refusal):
    np.save(tmp_path / "features.npy", np.eye(2))
    (tmp_path / "images.csv").write_text("split,id,camera\nquery,1,1\ngallery,1,2\n")
    assert "is an input" in refusal("evaluate", tmp_path, "--matches", tmp_path / "images.csv", "--force")


def test_modes_links_and_long_names(tmp_path, file, cli):
    real, link = tmp_path / ("n" * 249 + ".csv"), tmp_path / "link.csv"
    real.touch(0o600)
    link.symlink_to(real)
    assert cli("evaluate", file, "--matches", link, "--force")[0] == 0
    assert link.is_symlink()
    assert real.stat().st_mode & 0o777 == 0o600
    assert real.read_text("utf-8-sig").startswith("query,id")
    (tmp_path / "ordinary").touch()
    assert file.stat().st_mode == (tmp_path / "ordinary").stat().st_mode


def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(ZeroDivisionError), replacing(tmp_path / "a") as scratch:
        scratch.write_text("new" + str(1 / 0))
    script = (
        "import numpy, reidlib, os; numpy.savez = lambda *_, **__: os.kill(os.getpid(), 15); reidlib.demo().save('b')"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == -signal.SIGTERM
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a", "old")]


def test_names_that_the_encoding_lacks(tmp_path, arrays):
    arrays["query_files"][0] = os.fsdecode(b"caf\xe9.jpg")
    reidlib.Dataset.from_arrays(**arrays, save_to=tmp_path / "李.npz")
    command = [sys.executable, "-m", "reidlib", "evaluate", "李.npz", "--matches", "m.csv"]
    said = subprocess.check_output(command, cwd=tmp_path, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert said.startswith(rb"\u674e.npz")
    assert r"caf\udce9.jpg" in (tmp_path / "m.csv").read_text("utf-8-sig")


def test_several_files_are_replaced_together_or_not_at_all(tmp_path):
    def write(name, text):
        with replacing(tmp_path / name) as scratch:
            scratch.write_text("half")
            scratch.write_text(text)

    def contents():
        return {path.name: path.read_text() for path in tmp_path.iterdir()}

    write("a", "old")
    with pytest.raises(TypeError), all_or_nothing():
        write("a", "new")
        write("b", None)
    assert contents() == {"a": "old"}
    with all_or_nothing():
        write("a", "new")
        with pytest.raises(TypeError):  # a failure that the caller survives
            write("b", None)
        assert (tmp_path / "a").read_text() == "old"
    assert contents() == {"a": "new"}


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")  # noqa: PTH110
def test_a_full_disk_is_named_and_the_other_outputs_stay(tmp_path, file, refusal):
    old = tmp_path / "old"
    old.write_text("old")
    for command in (
        ["evaluate", file, "--matches", old, "--html", "/dev/full"],
        ["search", file, file, "--save-index", old, "--out", "/dev/full"],
        ["cluster", file, "--out", old, "--html", "/dev/full"],
    ):
        assert "/dev/full: No space left on device" in refusal(*command, "--force")
    with open("/dev/full", "w") as full:  # noqa: PTH123
        command = [sys.executable, "-m", "reidlib", "evaluate", file, "--matches", old, "--force"]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (1, "reidlib: standard output: No space left on device\n")
    assert old.read_text() == "old"
    assert sorted(tmp_path.iterdir()) == [file, old]


@pytest.mark.parametrize("name", ["a\rb", "a\nb", "a\r\n", 'a,"b"'])
def test_a_line_break_in_a_name_does_not_split_its_row(name):
    out = io.StringIO()
    write_csv(out, [[1, name], [2, "c"]])
    assert list(csv.reader(io.StringIO(out.getvalue(), newline=""))) == [["1", name], ["2", "c"]]
    assert out.getvalue().endswith('"\n2,c\n')
    assert len(repr(Table(["name", "score"], [[name, 1]])).splitlines()) == 2
