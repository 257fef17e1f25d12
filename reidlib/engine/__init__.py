"""The neighbour search, and how a long job is cut up: arrays only."""
