"""Run the notebooks on the synthetic set, and store their outputs in place: `make notebooks`.

Arguments such as 04 pick some of them. The summary needs all the others.
"""

import sys
import tempfile

import nbformat

from reidlib.report.execute import Kernel
from reidlib.report.sources import PACKAGED, SEAL, code_key, notebooks_in


def refresh(path, kernel):
    notebook = kernel.execute(path, {})
    notebook.metadata = {"kernelspec": notebook.metadata.kernelspec, "language_info": {"name": "python"}}
    notebook.metadata[SEAL] = code_key(notebook)
    for cell in notebook.cells:
        cell.metadata = {"tags": cell.metadata.tags} if cell.metadata.get("tags") else {}
    for count, cell in enumerate([cell for cell in notebook.cells if cell.cell_type == "code"], 1):
        for counted in cell, *(output for output in cell.outputs if "execution_count" in output):
            counted.execution_count = count  # as in a kernel of its own
    nbformat.write(nbformat.from_dict(notebook), path)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as out:
        kernel = Kernel(PACKAGED / "notebooks", REIDLIB_OUT=out)
        try:
            for path in notebooks_in(PACKAGED):
                if not sys.argv[1:] or path.name[:2] in sys.argv[1:]:
                    refresh(path, kernel)
                    print(path.name)
        finally:
            kernel.shutdown_kernel(now=True)
