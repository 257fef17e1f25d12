"""Run the notebooks on the synthetic set, and store their outputs in place: `make notebooks`.

Arguments such as 04 pick some of them. The summary needs all the others.
"""

import os
import sys
import tempfile

import nbformat

from reidlib.report.execute import execute
from reidlib.report.schedule import SEAL, code_key
from reidlib.report.sources import notebooks_in, packaged

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["REIDLIB_OUT"]:
        for path in notebooks_in(packaged()):
            if sys.argv[1:] and path.name[:2] not in sys.argv[1:]:
                continue
            notebook = execute(path, {})
            notebook.metadata = {"kernelspec": notebook.metadata.kernelspec, "language_info": {"name": "python"}}
            notebook.metadata[SEAL] = code_key(notebook)
            for cell in notebook.cells:
                cell.metadata = {"tags": cell.metadata.tags} if cell.metadata.get("tags") else {}
            nbformat.write(nbformat.from_dict(notebook), path)
            print(path.name)
