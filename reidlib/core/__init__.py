"""The study: data, metrics, k-means search, re-ranking, scores, tests and tuning."""
