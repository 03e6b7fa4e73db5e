"""What a run reports about itself: step stats and partition graphs."""

from __future__ import annotations

import contextlib
import itertools
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from actorflow._engine.lane import Lane
from actorflow._graph.exporting import PRODUCER, input_name, node_defs
from actorflow._graph.node import Edge, Node
from actorflow._graph.planner import Plan
from actorflow._plan.program import statements_in
from actorflow._proto import GraphDef, NodeDef, StepStats
from actorflow._proto.values import attr_to_proto, dtype_to_proto, shape_to_proto
from actorflow._tracing import Span
from actorflow.errors import UnimplementedError

DeviceNamer = Callable[[Lane | None], str]


def step_stats(plan: Plan, spans: Mapping[str, Sequence[Span]], name_of: DeviceNamer) -> StepStats:
    """A record for each time that a node ran. One that left the device no work gets a record of no length."""
    stats = StepStats()
    nodes = {node.name: node for node in plan.schedule.nodes}
    began = min([span[2] for each in spans.values() for span in each], default=time.time_ns())
    idle = _planned_away(plan, name_of)
    for device in dict.fromkeys([*spans, *idle]):
        records = stats.dev_stats.add(device=device).node_stats
        for node in idle.get(device, ()):
            _describe(records.add(), node.name, node.type, node, began, began)
        for name, run in itertools.groupby(spans.get(device, ()), lambda span: span[0]):
            each = list(run)
            first, last = each[0], each[-1]
            kind, *spec = last[1].split(" ")  # the type, and the result's dtype and sizes
            record = records.add(thread_id=last[4])
            _describe(record, name, kind, nodes.get(name), first[2], last[3])
            if spec and spec[0] != "object":
                _describe_output(record, np.dtype(spec[0]), tuple(map(int, spec[1:])), device)
    return stats


def _planned_away(plan: Plan, name_of: DeviceNamer) -> dict[str, list[Node]]:
    """The nodes that every run reaches, but that were folded, fused or mere aliases."""
    working = {step.origin.name for segment in plan.segments for step in statements_in(segment.program.steps)}
    found: dict[str, list[Node]] = {}
    for group in plan.groups:
        nodes = [node for node in group.nodes() if node in plan.unconditional and node.name not in working]
        found.setdefault(name_of(group.lane), []).extend(nodes)
    return found


def _describe(record: Any, name: str, kind: str, node: Node | None, start: int, end: int) -> None:
    record.node_name = name
    record.timeline_label = f"{name} = {kind}({', '.join(map(input_name, node.inputs if node else ()))})"
    record.all_start_nanos = record.scheduled_nanos = start
    record.all_start_micros = record.scheduled_micros = start // 1000
    record.op_end_rel_nanos = record.all_end_rel_nanos = end - start
    record.op_end_rel_micros = record.all_end_rel_micros = -((start - end) // 1000)


def _describe_output(record: Any, dtype: np.dtype[Any], shape: tuple[int, ...], allocator: str) -> None:
    nbytes = int(np.prod(shape)) * dtype.itemsize
    description = record.output.add(slot=0).tensor_description
    with contextlib.suppress(UnimplementedError):
        description.dtype = dtype_to_proto(dtype)
    description.shape.CopyFrom(shape_to_proto(shape))
    description.allocation_description.requested_bytes = nbytes
    description.allocation_description.allocator_name = allocator
    record.memory.add(allocator_name=allocator, total_bytes=nbytes, peak_bytes=nbytes, live_bytes=nbytes)


def partition_graphs(plan: Plan, name_of: DeviceNamer) -> list[GraphDef]:
    """A GraphDef for each device. Feeds are `_Arg`, fetches `_Retval`, and transfers `_Send` and `_Recv`."""
    devices = {node: name_of(group.lane) for group in plan.groups for node in group.nodes()}
    graphs = {name_of(group.lane): GraphDef(versions={"producer": PRODUCER}) for group in plan.groups}
    feeds = {edge: index for index, edge in enumerate(plan.request.feeds)}
    names = {node.name for node in devices}
    arrivals: dict[tuple[Edge, str], str] = {}

    def add(device: str, op: str, name: str, inputs: Iterable[str], **attrs: Any) -> str:
        protos = {attr: attr_to_proto(value) for attr, value in attrs.items() if value is not None}
        graphs[device].node.add(name=name, op=op, input=inputs, device=device, attr=protos)
        return name

    def reach(edge: Edge, device: str) -> str:
        """The name by which `device` takes the edge, where an index of -1 makes it a control edge."""
        node, index = edge
        local = f"^{node.name}" if index < 0 else input_name(edge)
        if edge not in feeds and devices[node] == device:
            return local
        if (edge, device) not in arrivals:
            dtype, stem = (
                (node.dtypes() or [None] * (index + 1))[index] if index >= 0 else None,
                f"{node.name}/_{len(arrivals)}",
            )
            if edge in feeds:
                name = add(device, "_Arg", f"_arg_{node.name}_{index}", (), T=dtype, index=feeds[edge])
            else:
                route = {
                    "tensor_name": f"edge_{len(arrivals)}_{node.name}",
                    "send_device": devices[node],
                    "recv_device": device,
                }
                add(devices[node], "_Send", f"{stem}_send", [local], T=dtype, **route)
                name = add(device, "_Recv", f"{stem}_recv", (), tensor_type=dtype, **route)
            arrivals[edge, device] = f"^{name}" if index < 0 else name
        return arrivals[edge, device]

    for node, device in devices.items():
        edges = [*node.inputs, *[(control, -1) for control in node.controls if control in devices]]
        renamed = {
            f"^{edge[0].name}" if edge[1] < 0 else input_name(edge): reach(edge, device) for edge in edges
        }
        for definition in _definitions(node, names):
            definition.device = device
            definition.input[:] = [
                renamed.get(text, text) for text in definition.input if text in renamed or text[0] != "^"
            ]
            graphs[device].node.append(definition)
    for index, edge in enumerate(plan.request.fetches):
        device = devices.get(edge[0]) or next(iter(graphs))
        add(
            device, "_Retval", f"_retval_{edge[0].name}_{edge[1]}_{index}", [reach(edge, device)], index=index
        )
    return list(graphs.values())


def _definitions(node: Node, names: set[str]) -> list[NodeDef]:
    """The node in TensorFlow's terms, or where there are none, under its own op's name."""
    try:
        return node_defs(node, names)
    except UnimplementedError:
        inputs = [*map(input_name, node.inputs), *[f"^{control.name}" for control in node.controls]]
        return [NodeDef(name=node.name, op=node.type, input=inputs)]
