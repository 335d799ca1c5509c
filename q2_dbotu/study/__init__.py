"""What the user gave, read once: the table, metadata, taxonomy, the samples chosen, the design and its check."""
