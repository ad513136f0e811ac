"""Exactly-once plumbing: own partitions, read a batch, commit outputs and offsets in one transaction."""

Partition = tuple[str, int]  # a topic, and a partition's number
