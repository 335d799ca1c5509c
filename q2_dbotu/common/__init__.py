"""What every package uses: typed facts, the wording of errors, checks of options, and progress."""
