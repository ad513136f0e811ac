"""Our hot paths beside the cheapest program that does the same I/O, as ratios of CPU time in one run."""
