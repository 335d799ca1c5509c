"""Maximum likelihood and its small-sample correction."""
