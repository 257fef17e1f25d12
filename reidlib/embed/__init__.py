"""`reidlib embed`: photographs to features. Only this package imports PyTorch."""
