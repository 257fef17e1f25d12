"""Training the weights that ship inside reidlib. Nothing here is needed to use them."""
