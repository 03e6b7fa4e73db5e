"""The actor of a client on another machine."""
