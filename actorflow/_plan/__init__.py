"""Programs: what a graph run becomes, how one is recorded, and how a device executes it."""
