"""The sync API for governance tools, in the shape that Okera's clients use."""
