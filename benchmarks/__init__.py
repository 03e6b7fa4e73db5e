"""actorflow beside its peers. Run `make bench`, or `make bench ARGS="chain await"` for some rows."""
