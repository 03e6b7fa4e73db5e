"""Steps: the definitions that instructions refer to by number, made ready to run."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from actorflow._invalid import InvalidTypeError, as_ours
from actorflow._ops.blockwise import FUSION_BYTES
from actorflow._ops.engine import READ
from actorflow._ops.spec import AnySpec, Array, Parts, Spec, Unranked, spec_of
from actorflow._ops.table import PART
from actorflow._wire.protocol import Definition, Message, Pool
from actorflow_workers.backends import Backend
from actorflow_workers.store import SMALL_BYTES

_LARGE_BYTES = 1024 * 1024  # below this, a copy on fetching costs less than a shared buffer for each result
_MAX_UNROLLED_OPERANDS = 8
_QUICK_SECONDS = 50e-6


class Step:
    """How the executor treats the instructions of one number."""

    quick: Callable[[Message], Array] | None = None
    """Computes an instruction's value, where that is so little work that nothing need be done meanwhile."""
    nbytes = 0
    fuses = False
    pool: Pool | None = None

    def __init__(self, name: str, positions: Sequence[int] = ()) -> None:
        self.name = name
        self.positions = positions  # where in an instruction its inputs' ids are

    def inputs(self, instruction: Message) -> list[int]:
        return [instruction[position] for position in self.positions]


class Task(NamedTuple):
    """An instruction with its step, which the client may have the actor forget before the task runs."""

    step: Step
    instruction: Message


class OpStep(Step):
    def __init__(
        self, definition: Definition, backend: Backend, values: dict[int, Any], is_resolved: bool = False
    ) -> None:
        op, attrs, operands, result, pool, _, is_brief = definition
        positions = [position for position, spec in enumerate(operands, 2) if spec is not None]
        super().__init__(attrs[0] if op.foreign and op.attrs[:1] == ("name",) else op.name, positions)
        self.definition, self.op, self.pool = definition, op, pool
        self.kernel = op.bind(backend.xp, attrs)
        self._backend, self._values = backend, values
        self._resolved: dict[tuple[Any, ...], OpStep] = {}

        sizes = [_nbytes(spec) for spec in operands if spec is not None]
        self.is_resolved = is_resolved or op.foreign or None not in sizes
        result_bytes = _nbytes(result)
        self.nbytes = result_bytes or 0
        if op.view and sizes and 0 < self.nbytes <= SMALL_BYTES < (sizes[0] or 0):
            self.kernel = functools.partial(_copy_of, self.kernel)
        self.allocates = not (op.view or op.in_place or op is PART or op is READ)
        self.is_large = self.nbytes >= _LARGE_BYTES
        self.wants_out = op.takes_out and self.is_large and backend.stream is None  # for shared memory
        self.fuses = op.elementwise and op.takes_out and self.is_resolved and self.nbytes >= FUSION_BYTES
        self._may_be_quick = (
            self.is_resolved
            and result_bytes is not None
            and (not self.is_large if self.allocates else result_bytes <= SMALL_BYTES)
            and not ((op.foreign and not is_brief) or op.in_place or pool)
            and len(operands) <= _MAX_UNROLLED_OPERANDS
        )
        if is_brief or not self.allocates or max(sum(filter(None, sizes)), self.nbytes) <= SMALL_BYTES:
            self.took(0)

    def took(self, seconds: float) -> None:
        """Learn from one run. Sizes tell only that a step is tiny; its time tells that it is quick."""
        if self._may_be_quick and seconds < _QUICK_SECONDS:
            immediate = tuple(spec is None for spec in self.definition.operands)
            self.quick = _caller(immediate)(self.kernel, self._values)

    def operands(self, instruction: Message) -> list[Any]:
        operands = list(instruction)
        for position in self.positions:
            operands[position] = self._values[operands[position]]
        return operands[2:]

    def specs(self, instruction: Message) -> list[Any]:
        """The operands as a rule sees them."""
        operands = list(instruction)
        for position, spec in zip(self.positions, filter(None, self.definition.operands), strict=True):
            known = _nbytes(spec) is not None
            operands[position] = spec if known else spec_of(self._values[operands[position]])
        return operands[2:]

    def explain(self, error: BaseException, instruction: Message) -> BaseException:
        """A kernel's error as users should see it: their own as it is, and NumPy's as ours."""
        if not isinstance(error, Exception):
            return error
        error = self._backend.translate(error)
        if self.op.foreign and not isinstance(error, MemoryError):
            return error
        specs = [
            spec or written for spec, written in zip(self.definition.operands, instruction[2:], strict=True)
        ]
        return as_ours(
            error, self.name if self.op.foreign else self.op.describe(specs, self.definition.attrs)
        )

    def resolve(self, instruction: Message) -> OpStep:
        """This step for the specs that its inputs turned out to have. Raises what the client would have."""
        specs = self.specs(instruction)
        if any(type(spec) is Unranked for spec in specs):
            raise InvalidTypeError(f"{self.name}: a resource is not a tensor; pass it to a kernel")
        operands = tuple(
            None if old is None else new for old, new in zip(self.definition.operands, specs, strict=True)
        )
        if operands not in self._resolved:
            result = self.op.infer(specs, self.definition.attrs)
            if len(self._resolved) > 64:
                self._resolved.clear()
            definition = self.definition._replace(operands=operands, result=result)
            self._resolved[operands] = OpStep(definition, self._backend, self._values, is_resolved=True)
        return self._resolved[operands]


def _copy_of(view: Callable[..., Array], *operands: Any) -> Array:
    """A small view of a large buffer would keep it alive uncounted, and make each write to it a copy."""
    return view(*operands).copy("K")


def _nbytes(spec: AnySpec) -> int | None:
    if isinstance(spec, Parts):
        sizes = [_nbytes(part) for part in spec.specs]
        return None if None in sizes else sum(filter(None, sizes))
    return spec.nbytes if isinstance(spec, Spec) else None


@functools.cache
def _caller(immediate: tuple[bool, ...]) -> Callable[..., Callable[[Message], Array]]:
    """Spells out the gathering of operands, which as a loop would cost as much as a small kernel."""
    operands = (f"i[{at}]" if written else f"values[i[{at}]]" for at, written in enumerate(immediate, 2))
    return eval(f"lambda kernel, values: lambda i: kernel({', '.join(operands)})")  # type: ignore[no-any-return]
