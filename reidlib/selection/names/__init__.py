"""Names for new images, and the chance that each is right, from a gallery of known individuals."""
