"""What the steps from reads to OTUs share: strands, alignment, primers and compiling."""
