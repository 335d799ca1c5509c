"""What the statistical actions share: metadata columns, designs, least squares, resampling and multiplicity."""
