"""Run the notebooks on the synthetic set, and store their outputs in place: `python -m tests.refresh_notebooks`."""

import tempfile

import nbformat

from reidlib.report.notebooks import PACKAGED, execute

FOLDER = PACKAGED / "notebooks"

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as out:
        for path in sorted(FOLDER.glob("*.ipynb")):  # as nbval takes them
            notebook = execute(path, FOLDER, {}, REIDLIB_OUT=out)
            notebook.metadata = {"kernelspec": notebook.metadata.kernelspec, "language_info": {"name": "python"}}
            for cell in notebook.cells:
                cell.metadata = {key: cell.metadata[key] for key in ("jupyter", "tags") if cell.metadata.get(key)}
            nbformat.write(nbformat.from_dict(notebook), path)
            print(path.name)
