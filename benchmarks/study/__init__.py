"""Checks of how a study is read."""
