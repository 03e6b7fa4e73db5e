"""The op types that print. What they print comes from a file, so it is kept from driving a terminal."""

from __future__ import annotations

import collections
import sys
from typing import Any

import numpy as np

from actorflow._array.kernels import kernel
from actorflow._array.tensor import Tensor
from actorflow._ops.spec import Array
from actorflow._tf.registry import Node, lowering
from actorflow.errors import UnimplementedError

_STREAMS = ("stdout", "stderr", "log(info)", "log(warning)", "log(error)")

_times_printed: collections.Counter[str] = collections.Counter()


def plain(text: str) -> str:
    """`text` with escapes for its control characters, except new lines and tabs."""
    return "".join(x if x.isprintable() or x in "\n\t" else repr(x)[1:-1] for x in text)


def summary(dtype: Any, value: Array, count: int) -> str:
    """The first `count` elements in brackets, or all if that is negative. A string is shown whole."""
    if not isinstance(dtype, np.dtype):
        return f"[{repr(_text(value))[1:-1]}]"
    shown = value.reshape(-1)[: count if count >= 0 else None]
    return f"[{' '.join(map(str, shown))}{'...' * (len(shown) < value.size)}]"


def _text(value: Array) -> str:
    return str(value.tobytes().decode(errors="replace"))


def _print(
    x: Array, data: list[tuple[Any, Array]], name: str, message: str, count: int, first_n: int
) -> Array:
    _times_printed[name] += 1
    if not 0 <= first_n < _times_printed[name]:
        print(plain(message), *[summary(*each, count) for each in data], sep="", file=sys.stderr)
    return x


@lowering(
    "Print",
    "input: T, data: *U -> output: T; T: number|bool; message: string = ''; first_n: int = -1; "
    "summarize: int = 3",
    stateful=True,
)
def print_and_pass(node: Node, x: Tensor, data: list[Tensor]) -> Any:
    run = kernel(_print, shape=x._spec.shape, dtype=node["T"])
    described = list(zip(node["U"], data, strict=True))
    return run(x, described, node.name, node["message"], node["summarize"], node["first_n"])


def _format(pieces: list[str], data: list[tuple[Any, Array]], count: int) -> Array:
    edge = count if count >= 0 else sys.maxsize // 4
    text = pieces[0]
    for (dtype, value), piece in zip(data, pieces[1:], strict=True):
        if isinstance(dtype, np.dtype):
            shown = np.array(value.tolist(), dtype)
            text += np.array2string(shown, sys.maxsize, threshold=0, edgeitems=edge, formatter={"all": str})
        else:
            text += _text(value)
        text += piece
    return np.frombuffer(text.encode(), np.uint8)


@lowering(
    "StringFormat",
    "inputs: *T -> output: string; template: string = '%s'; placeholder: string = '%s'; summarize: int = 3",
)
def string_format(node: Node, inputs: list[Tensor]) -> Any:
    pieces = node["template"].split(node["placeholder"])
    if len(pieces) != len(inputs) + 1:
        raise ValueError(f"the template has {len(pieces) - 1} placeholders for {len(inputs)} inputs")
    run = kernel(_format, shape=(None,), dtype=np.uint8, pure=True).on(node.place)
    return run(pieces, list(zip(node["T"], inputs, strict=True)), node["summarize"])


def _write(text: Array, stream: str, end: str) -> None:
    print(plain(_text(text) + end), end="", file=sys.stdout if stream == "stdout" else sys.stderr)


@lowering("PrintV2", "input: string ->; output_stream: string = 'stderr'; end: string = '\\n'", stateful=True)
def print_text(node: Node, text: Tensor) -> tuple[()]:
    if node["output_stream"] not in _STREAMS:
        raise UnimplementedError(
            f"a GraphDef never touches a file, so output_stream cannot be {node['output_stream']!r}"
        )
    kernel(_write, outputs=0)(text, node["output_stream"], node["end"])
    return ()
