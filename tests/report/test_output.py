"""The output folder, failing notebooks and LaTeX, and the records."""

import nbformat
import pytest

import reidlib
from reidlib.core.table import escape
from reidlib.report.execute import Kernel
from reidlib.report.latex import pdf
from reidlib.report.output import staged
from reidlib.report.results.findings import Findings
from reidlib.report.results.record import Record
from tests.report.reading import needs_tex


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


def test_a_run_removes_only_what_an_earlier_run_wrote(tmp_path):
    publish(tmp_path, {"figures/stale.pdf": "old", "report.tex": "old"})
    (tmp_path / "figures/mine.pdf").write_text("mine")
    (tmp_path / "report.tex").write_text("edited")
    with pytest.warns(reidlib.InputWarning, match="had been edited"):
        publish(tmp_path, {"report.tex": "new"})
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


def test_a_failing_notebook_names_its_cell_despite_a_users_own_kernel(tmp_path, monkeypatch):
    (tmp_path / "kernels/python3").mkdir(parents=True)
    (tmp_path / "kernels/python3/kernel.json").write_text(
        '{"argv": ["false"], "display_name": "", "language": "python"}'
    )
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path))
    cells = [nbformat.v4.new_code_cell(source) for source in ("data = None", "pass", "1 / 0")]
    cells[0].metadata.tags = ["parameters"]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), tmp_path / "07_{mine}.ipynb")
    kernel = Kernel(tmp_path)
    with pytest.raises(reidlib.InputError, match=r"07_\{mine\}.ipynb, cell 3 \(1 / 0.*ZeroDivisionError"):
        kernel.execute(tmp_path / "07_{mine}.ipynb", {"data": "x"})
    kernel.shutdown_kernel(now=True)


def test_the_summary_says_which_notebooks_to_run(tmp_path):
    Record("those").write(tmp_path, "03_other")
    Record("these").write(tmp_path, "04_fine")
    with pytest.raises(reidlib.InputError, match="first run 02_absent, 03_other, as") as caught:
        Findings(tmp_path, "these", ["02_absent"])
    assert "reidlib report" not in str(caught.value)


def document(folder, body):
    preamble = r"\documentclass{article}\begin{document}"
    (folder / "report.tex").write_text(f"{preamble}\n{body}\n\\end{{document}}", "utf-8")
    pdf.build_pdf(folder)
    return (folder / "report.pdf").stat().st_size


@needs_tex
def test_any_text_survives_latex(tmp_path):
    assert document(tmp_path, "\n\n".join(escape(chr(code)) for code in [*range(0x250), 0x416, 0x4E2D, 0x1F600]))


@needs_tex
def test_a_latex_failure_shows_the_line(tmp_path):
    with pytest.raises(reidlib.InputError, match=r"report.tex:2: Undefined control sequence.*nonsense"):
        document(tmp_path, r"\nonsense")
