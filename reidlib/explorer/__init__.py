"""The explorer: one offline page in which to browse rank lists, a search's hits, or groups."""
