"""The steps of a pipeline that move the features, between the metric and the re-ranker."""
