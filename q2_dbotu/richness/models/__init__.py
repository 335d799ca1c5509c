"""Models of the features that a sample missed."""
