"""A windowed sum beside Quix Streams, both exactly once, and memory at ten times the groups."""
