"""From reads to a table: accuracy, speed and scale, beside DADA2 and vsearch."""
