"""The study: what the notebooks record, the figures, the LaTeX, and the run that ties them together."""

import sys

from reidlib.report.released import OldNames

sys.meta_path.append(OldNames())
