"""Where a worker listens."""

from __future__ import annotations

import re
from typing import NamedTuple

from actorflow._invalid import InvalidTypeError
from actorflow.errors import InvalidArgumentError

_LABEL = r"[A-Za-z0-9_-]{1,63}"
_ADDRESS = re.compile(
    rf"(?:\[(?P<v6>[0-9A-Za-z:.%]{{2,63}})\]|(?P<name>{_LABEL}(?:\.{_LABEL}){{0,30}}\.?)):(?P<port>[0-9]{{1,5}})"
)


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> Address:
        if not isinstance(text, str):
            raise InvalidTypeError(f"an address is a string like 'host:7070', not {text!r}")
        match = _ADDRESS.fullmatch(text)
        if match is None or int(match["port"]) > 65535:
            raise InvalidArgumentError(f"{text[:200]!r} is not an address; write 'host:7070' or '[::1]:7070'")
        return cls(match["v6"] or match["name"], int(match["port"]))

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"
