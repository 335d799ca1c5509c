"""The search for a sequence's nearest OTUs."""
