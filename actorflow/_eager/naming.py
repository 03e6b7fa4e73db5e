"""Device names, in TensorFlow's full and partial forms and in our short one."""

from __future__ import annotations

import re
from typing import NamedTuple

from actorflow._invalid import InvalidTypeError
from actorflow.errors import InvalidArgumentError

_WORD = r"[A-Za-z][A-Za-z0-9_]*|\*"
_NUMBER = r"[0-9]{1,9}|\*"
_PART = re.compile(
    rf"job:(?P<job>{_WORD})|replica:(?P<replica>{_NUMBER})|task:(?P<task>{_NUMBER})"
    rf"|device:(?P<type>{_WORD})(?::(?P<index>{_NUMBER}))?"
    rf"|(?P<alias>cpu|gpu|CPU|GPU)(?::(?P<alias_index>{_NUMBER}))?"
)


class DeviceName(NamedTuple):
    """None matches anything."""

    job: str | None = None
    replica: int | None = None
    task: int | None = None
    type: str | None = None
    index: int | None = None  # type: ignore[assignment]

    @classmethod
    def parse(cls, text: str) -> DeviceName:
        if not isinstance(text, str):
            raise InvalidTypeError(f"a device is an af.Device or a name like 'cpu:0', not {text!r}")
        fields: dict[str, str | int] = {}
        for part in filter(None, text.split("/")):
            match = _PART.fullmatch(part)
            if match is None:
                raise InvalidArgumentError(
                    f"{text[:200]!r} is not a device name; "
                    "write 'cpu:0', 'gpu:0' or '/job:localhost/device:CPU:0'"
                )
            found = match.groupdict()
            alias, alias_index = found.pop("alias"), found.pop("alias_index")
            if alias:
                found |= {"type": alias.upper(), "index": alias_index}
            for name, value in found.items():
                if value not in (None, "*"):
                    fields[name] = int(value) if value.isdecimal() else value
        return cls(**fields)  # type: ignore[arg-type]

    def matches(self, device: DeviceName) -> bool:
        return all(wanted in (None, actual) for wanted, actual in zip(self, device, strict=True))

    def completed_by(self, other: DeviceName) -> DeviceName:
        """This name, with `other`'s parts where it has none."""
        return other._replace(**{name: part for name, part in self._asdict().items() if part is not None})

    @property
    def short(self) -> str:
        """`cpu:0` for a local device, and the full name for another."""
        return f"{self.type}:{self.index}".lower() if self.job == LOCAL.job else str(self)

    @property
    def title(self) -> str:
        """`cpu:0` or `worker:1 cpu:0`. Perfetto takes a full name for a path, and shows only its end."""
        device = f"{self.type}:{self.index}".lower()
        return device if self.job == LOCAL.job else f"{self.job}:{self.task} {device}"

    def __str__(self) -> str:
        parts = [
            f"/{name}:{value}"
            for name, value in zip(self._fields[:3], self, strict=False)
            if value is not None
        ]
        if self.type is not None or self.index is not None:
            parts.append(f"/device:{self.type or '*'}:{'*' if self.index is None else self.index}")
        return "".join(parts)


LOCAL = DeviceName("localhost", 0, 0)
