"""Distances to ranks, ranks to scores, and scores to intervals and verdicts."""
