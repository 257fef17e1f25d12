"""Beyond the study: `Pipeline`, later re-rankers, the index, the matcher and further protocols."""
