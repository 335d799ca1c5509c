"""The error model: is a feature an error, a chimera, a twin or an organism? See docs/methods/otu-calling.md."""
