"""The fused LSTM and GRU cells."""

from __future__ import annotations

from typing import TYPE_CHECKING

from actorflow import nn
from actorflow._array.creation import zeros
from actorflow._array.elementwise import clip, tanh
from actorflow._array.manipulation import concat, split, stack
from actorflow._tf.lowerings.common import check_rank, check_shape
from actorflow._tf.registry import Node, lowering

if TYPE_CHECKING:
    from actorflow._array.tensor import Tensor

_LSTM = (
    "x: T, cs_prev: T, h_prev: T, w: T, wci: T, wcf: T, wco: T, b: T"
    " -> i: T, cs: T, f: T, o: T, ci: T, co: T, h: T; T: float16|float32; use_peephole: bool = False"
)
_FIRST_VERSION = "forget_bias: float = 1.0; cell_clip: float = 3.0"
_LSTM_OUTPUTS = 7


def _check_lstm(x: Tensor, state: Tensor, output: Tensor, weights: Tensor, *vectors: Tensor) -> None:
    check_rank("cs_prev", state, 2)
    batch, inputs, cells = *x.shape[-2:], state.shape[1]
    check_shape("cs_prev", state, (batch, cells))
    check_shape("h_prev", output, (batch, cells))
    check_shape("w", weights, (inputs + cells, 4 * cells))
    for what, vector in zip(("wci", "wcf", "wco", "b"), vectors, strict=True):
        check_shape(what, vector, (4 * cells if what == "b" else cells,))


def _lstm_step(node: Node, gates: Tensor, before: Tensor, *peepholes: Tensor) -> tuple[Tensor, ...]:
    keep, fresh, forget, show = split(gates, 4, 1)
    if node.type.endswith("V2"):
        fresh, forget = forget, fresh
    elif node["forget_bias"]:
        forget = forget + node["forget_bias"]
    if node["use_peephole"]:
        keep, forget = keep + before * peepholes[0], forget + before * peepholes[1]
    keep, forget, fresh = nn.sigmoid(keep), nn.sigmoid(forget), tanh(fresh)
    state = fresh * keep + before * forget
    if node["cell_clip"] > 0:
        state = clip(state, -node["cell_clip"], node["cell_clip"])
    show = nn.sigmoid(show + state * peepholes[2] if node["use_peephole"] else show)
    squashed = tanh(state)
    return keep, state, forget, show, fresh, squashed, squashed * show


@lowering("LSTMBlockCell", f"{_LSTM}; {_FIRST_VERSION}")
def lstm_cell(
    node: Node, x: Tensor, state: Tensor, output: Tensor, weights: Tensor, *vectors: Tensor
) -> tuple[Tensor, ...]:
    check_rank("x", x, 2)
    _check_lstm(x, state, output, weights, *vectors)
    return _lstm_step(node, nn.dense(concat([x, output], 1), weights, vectors[3]), state, *vectors[:3])


@lowering("BlockLSTM", f"seq_len_max: int64, {_LSTM}; {_FIRST_VERSION}")
@lowering("BlockLSTMV2", f"seq_len_max: int64, {_LSTM}; cell_clip: float = 0.0")
def lstm(
    node: Node, length: Tensor, x: Tensor, state: Tensor, output: Tensor, weights: Tensor, *vectors: Tensor
) -> list[Tensor]:
    check_rank("x", x, 3)
    _check_lstm(x, state, output, weights, *vectors)
    count, (times, _, inputs) = node.scalar(length, "seq_len_max"), x.shape
    if not 0 <= count <= times:
        raise ValueError(f"seq_len_max must be from 0 to {times}, not {count}")
    # What the inputs add to the gates is one product for all the steps.
    from_inputs, recurrent = nn.dense(x[:count], weights[:inputs], vectors[3]), weights[inputs:]
    steps = []
    for time in range(count):
        steps.append(_lstm_step(node, from_inputs[time] + output @ recurrent, state, *vectors[:3]))
        state, output = steps[-1][1], steps[-1][-1]
    unused = zeros((times - count, *state.shape), x.dtype, device=node.place)
    if not steps:
        return [unused] * _LSTM_OUTPUTS
    results = [stack(each) for each in zip(*steps, strict=True)]
    return results if count == times else [concat([result, unused]) for result in results]


@lowering(
    "GRUBlockCell", "x: T, h_prev: T, w_ru: T, w_c: T, b_ru: T, b_c: T -> r: T, u: T, c: T, h: T; T: float32"
)
def gru_cell(
    node: Node, x: Tensor, before: Tensor, w_gates: Tensor, w_fresh: Tensor, b_gates: Tensor, b_fresh: Tensor
) -> tuple[Tensor, ...]:
    check_rank("h_prev", before, 2)
    check_shape("b_ru", b_gates, (2 * before.shape[1],))
    check_shape("b_c", b_fresh, (before.shape[1],))
    reset, update = split(nn.dense(concat([x, before], 1), w_gates, b_gates, activation="sigmoid"), 2, 1)
    fresh = nn.dense(concat([x, before * reset], 1), w_fresh, b_fresh, activation="tanh")
    return reset, update, fresh, update * (before - fresh) + fresh
