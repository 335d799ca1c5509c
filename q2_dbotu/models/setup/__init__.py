"""From a model's text and the user's data to matrices."""
