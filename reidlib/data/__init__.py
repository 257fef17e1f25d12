"""What a data set is, one reader per file format, and the synthetic demonstration."""
