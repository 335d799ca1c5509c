"""Mathematics that knows nothing of metadata: least squares, resampling and multiplicity."""
