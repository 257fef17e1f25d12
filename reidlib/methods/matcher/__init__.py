"""The learnt matcher: views of a pool, the evidence that they give on each likely pair, and a network to weigh it."""
