"""The report's web pages, which are static and need no network."""
