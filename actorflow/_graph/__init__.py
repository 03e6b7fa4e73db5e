"""Graphs, and the sessions that plan and run them."""
