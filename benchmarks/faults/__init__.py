"""Three nodes and concurrent clients under faults, and a checker of what the clients were told."""
