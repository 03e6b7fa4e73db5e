"""Turns nodes into the steps of a program. Importing this enters the meaning of every graph-level type."""

from actorflow._graph.tracing import containers, functions, variables  # noqa: F401
from actorflow._graph.tracing.flow import trace_units
from actorflow._graph.tracing.tracer import Cell, Live, Scope, Tracer

__all__ = ["Cell", "Live", "Scope", "Tracer", "trace_units"]
