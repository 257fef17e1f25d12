"""The output folder, what a second run skips, and failing notebooks and LaTeX."""

import nbformat
import psutil
import pytest

import reidlib
from reidlib.core.table import escape
from reidlib.report import output
from reidlib.report.latex import MissingPackageError, build_pdf
from reidlib.report.notebooks import Notebook, execute
from reidlib.report.output import Steps, staged
from tests.examples import ROOT
from tests.report.reading import document, needs_tex


def publish(out, files, fault=None):
    with staged(out) as stage:
        for name, text in files.items():
            (stage / name).parent.mkdir(exist_ok=True)
            (stage / name).write_text(text)
        if fault:
            raise fault


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_text() for path in folder.rglob("[!.]*") if path.is_file()}


@pytest.mark.parametrize("fault", [RuntimeError, KeyboardInterrupt])
def test_a_failed_run_leaves_the_previous_output_whole(tmp_path, fault):
    publish(tmp_path, {"index.html": "old"})
    with pytest.raises(fault):
        publish(tmp_path, {"index.html": "new", "extra": "new"}, fault)
    assert contents(tmp_path) == {"index.html": "old"}


def test_a_run_removes_only_what_an_earlier_run_wrote(tmp_path, capsys):
    publish(tmp_path, {"figures/stale.pdf": "old", "report.tex": "old"})
    (tmp_path / "figures/mine.pdf").write_text("mine")
    (tmp_path / "report.tex").write_text("edited")
    publish(tmp_path, {"report.tex": "new"})
    assert "had been edited" in capsys.readouterr().err
    assert contents(tmp_path) == {"figures/mine.pdf": "mine", "report.edited-1.tex": "edited", "report.tex": "new"}


@pytest.mark.parametrize("name", ["index.html", "references.bib"])
def test_somebody_elses_file_is_not_overwritten(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(reidlib.InputError, match=f"{name} is not from an earlier run"):
        publish(tmp_path, {name: "new"})
    assert contents(tmp_path) == {name: "mine"}


def test_missing_data_is_named_and_leaves_no_folder(tmp_path, refusal):
    assert "absent.npz" in refusal("report", tmp_path / "absent.npz", "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_step_is_skipped_only_if_nothing_has_changed(tmp_path, monkeypatch):
    def runs(key="first", fresh=False):
        with staged(tmp_path) as stage:
            steps = Steps(tmp_path, stage, fresh)
            skipped = steps.reused(key)
            if not skipped:
                with steps.doing(key):
                    (stage / "made").write_text(key)
            steps.save()
        assert (tmp_path / "made").read_text() == key
        return not skipped

    assert [runs(), runs(), runs(), runs(fresh=True), runs("second"), runs()] == [True, False, False, True, True, True]
    (tmp_path / "made").write_text("tampered")
    assert [runs(), runs()] == [True, False]
    monkeypatch.setattr(output, "PACKAGE", ROOT / "report")  # as if the package's code had changed
    assert runs()


def test_a_notebook_is_ours_only_with_our_name_and_code(tmp_path):
    ours = (ROOT / "notebooks/02_baselines.ipynb").read_text("utf-8")

    def is_ours(name, text):
        (tmp_path / name).write_text(text, "utf-8")
        return Notebook(tmp_path / name).is_ours()

    assert is_ours("02_baselines.ipynb", ours.replace("# 2. Baselines", "# Mine"))
    assert not is_ours("02_baselines.ipynb", ours.replace("study.save()", "np.load('more.npy')"))
    assert not is_ours("02_baselines-Copy1.ipynb", ours)


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("1 / 0", r"cell 3 \(1 / 0\): ZeroDivisionError"),
        ("import sys; sys.exit()", "cell 3 .* stopped before its last cell"),
        ("exit()", "cell 3 .* stopped before its last cell"),
        ("%nonsense", "cell 3 .*Line magic function `%nonsense` not found"),
        ("import os; os._exit(1)", "the kernel died"),
    ],
)
def test_a_notebook_that_stops_early_is_named_despite_a_users_own_kernel(tmp_path, monkeypatch, code, said):
    (tmp_path / "kernels/python3").mkdir(parents=True)
    (tmp_path / "kernels/python3/kernel.json").write_text(
        '{"argv": ["false"], "display_name": "", "language": "python"}'
    )
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path))
    sources = "data = None", "import os; open('pid', 'w').write(str(os.getpid()))", code, "pass"
    cells = [nbformat.v4.new_code_cell(source) for source in sources]
    cells[0].metadata.tags = ["parameters"]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), tmp_path / "07_{mine}.ipynb")
    with pytest.raises(reidlib.InputError, match=r"07_\{mine\}.ipynb.*" + said):
        execute(tmp_path / "07_{mine}.ipynb", tmp_path, {"data": "x"})
    assert not psutil.pid_exists(int((tmp_path / "pid").read_text()))


def test_a_notebook_without_parameters_and_a_folder_without_notebooks_are_refused(tmp_path, cli, refusal):
    assert "has no notebooks" in refusal("report", "--source", tmp_path, "--out", tmp_path / "out")
    cli("copy", tmp_path)
    assert "exists" in refusal("copy", tmp_path, "--bare")
    nbformat.write(nbformat.v4.new_notebook(), tmp_path / "notebooks/50_late.ipynb")
    assert "50_late.ipynb: no cell is tagged" in refusal("report", "--source", tmp_path, "--out", tmp_path / "out")


@needs_tex
def test_a_missing_package_is_named(tmp_path):
    (tmp_path / "report.tex").write_text(r"\documentclass{article}\usepackage{absentee}\begin{document}a\end{document}")
    with pytest.raises(MissingPackageError, match=r"TeX lacks absentee\.sty"):
        build_pdf(tmp_path)


@needs_tex
def test_any_text_survives_latex(tmp_path):
    assert document(tmp_path, "\n\n".join(escape(chr(code)) for code in [*range(0x250), 0x416, 0x4E2D, 0x1F600]))


@needs_tex
def test_a_latex_failure_shows_the_line(tmp_path):
    with pytest.raises(reidlib.InputError, match=r"report.tex:2: Undefined control sequence.*nonsense"):
        document(tmp_path, r"\nonsense")
