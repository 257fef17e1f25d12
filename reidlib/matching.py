"""A package that the first release's notebooks import from. `reidlib.report.released` supplies its modules."""

import reidlib.report  # noqa: F401

__path__: list[str] = []
