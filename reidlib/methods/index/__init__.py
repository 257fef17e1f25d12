"""A gallery that is encoded once, to answer queries one at a time; and its file."""
