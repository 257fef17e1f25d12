"""The study: what the notebooks record, the figures, the LaTeX, and the run that ties them together."""
