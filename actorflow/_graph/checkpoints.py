"""Variables in a file: NumPy's `.npz`, with an array for each variable's name and no pickle."""

from __future__ import annotations

import os
import zipfile
from collections.abc import Mapping
from typing import IO

import numpy as np
from numpy.lib import format as npy

from actorflow._array.dispatch import host_array
from actorflow._graph.files import replacing
from actorflow._ops.plan import fits
from actorflow._ops.spec import AnySpec, Array, Spec
from actorflow.errors import ActorflowError, DataLossError, InvalidArgumentError, NotFoundError


def write_checkpoint(path: str | os.PathLike[str], arrays: Mapping[str, Array]) -> None:
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                npy.write_array(member, array, allow_pickle=False)


def read_checkpoint(path: str | os.PathLike[str], specs: Mapping[str, AnySpec]) -> dict[str, Array]:
    """An array for each of `specs`. The file may hold others too."""
    if not os.path.isfile(path):
        raise NotFoundError(f"{path}: no such file")
    with open(path, "rb") as file:
        return _read_all(file, specs)


def _read_all(file: IO[bytes], specs: Mapping[str, AnySpec]) -> dict[str, Array]:
    path = file.name
    try:
        with zipfile.ZipFile(file) as archive:
            if missing := ", ".join(repr(name) for name in specs if f"{name}.npy" not in archive.NameToInfo):
                raise NotFoundError(f"{path} has no value for {missing}")
            return {name: _read(archive, name, spec) for name, spec in specs.items()}
    except (ActorflowError, MemoryError):
        raise
    except Exception as error:  # damage shows as an error of zipfile, a decompressor or Python's own parser
        raise DataLossError(f"{path} is not an .npz file of variables, or is damaged: {error}") from None


def _read(archive: zipfile.ZipFile, name: str, spec: AnySpec) -> Array:
    info = archive.getinfo(f"{name}.npy")
    with archive.open(info) as member:
        found = _header(member)  # before anything of the size that it states is allocated
        stored_bytes = info.file_size - member.tell()
    if found.dtype != spec.dtype or not fits(found.shape, spec.shape):  # type: ignore[arg-type]
        raise InvalidArgumentError(
            f"the variable {name!r} is {spec}, but {archive.filename} has {found} for it"
        )
    if found.nbytes != stored_bytes:  # zipfile checks the checksum only of what is read to its end
        raise ValueError(f"{name!r} has {stored_bytes:,} bytes, which are not {found}")
    with archive.open(info) as member:
        return host_array(npy.read_array(member, allow_pickle=False))


def _header(member: IO[bytes]) -> Spec:
    read = npy.read_array_header_1_0 if npy.read_magic(member) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read(member)
    return Spec(np.dtype(dtype).newbyteorder("="), shape)
