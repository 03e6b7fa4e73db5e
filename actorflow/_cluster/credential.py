"""A cluster's key: one private key with a self-signed certificate, which is all that its holders trust."""

from __future__ import annotations

import datetime
import os
import ssl
import stat
from typing import TypeAlias

from actorflow._engine.notices import log
from actorflow._invalid import InvalidTypeError
from actorflow.errors import (
    AlreadyExistsError,
    FailedPreconditionError,
    InvalidArgumentError,
    NotFoundError,
    PermissionDeniedError,
)

Path: TypeAlias = str | os.PathLike[str]

KEY_VARIABLE = "ACTORFLOW_KEY"
_MOST_BYTES = 64 * 1024


class Credential:
    def __init__(self, pem: bytes, origin: str = "this key") -> None:
        self.pem = pem
        try:
            self.client = _context(ssl.PROTOCOL_TLS_CLIENT, pem)
            self.server = _context(ssl.PROTOCOL_TLS_SERVER, pem)
        except ssl.SSLError:
            raise InvalidArgumentError(
                f"{origin} is not a cluster key; make one with `actorflow keygen`"
            ) from None
        self.server.num_tickets = 0  # no resumption: every connection proves the key afresh

    @classmethod
    def load(cls, path: Path | None) -> Credential:
        """The key in the file `path`, or in the file that the environment names."""
        if path is None and not (path := os.environ.get(KEY_VARIABLE)):
            raise InvalidArgumentError(
                f"a cluster needs a key: name the file that `actorflow keygen` wrote, or set {KEY_VARIABLE}"
            )
        if not isinstance(path, str | os.PathLike):
            raise InvalidTypeError(f"key is the path of a file, not {type(path).__name__}")
        if "PRIVATE KEY-----" in str(path):  # an error that quoted this path would give the key away
            raise InvalidArgumentError("key is the path of a file, not its contents")
        shown = repr(os.fspath(path))
        try:
            with open(path, "rb") as file:
                credential, mode = cls(file.read(_MOST_BYTES), shown), os.fstat(file.fileno()).st_mode
        except FileNotFoundError:
            raise NotFoundError(f"there is no key file {shown}; make one with `actorflow keygen`") from None
        except OSError as error:
            raise PermissionDeniedError(f"cannot read the key file {shown}: {error.strerror}") from None
        if mode & stat.S_IROTH:  # not refused: container platforms mount their secrets so
            log("warning", "every user can read the key file %s, and so use the workers; chmod 600 it", shown)
        return credential

    @classmethod
    def generate(cls) -> Credential:
        try:
            from cryptography import x509
            from cryptography.hazmat.primitives import hashes, serialization
            from cryptography.hazmat.primitives.asymmetric import ec
        except ImportError:
            raise FailedPreconditionError(
                "making a key needs cryptography: pip install '.[cluster]' in actorflow's checkout"
            ) from None

        key = ec.generate_private_key(ec.SECP256R1())
        name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "actorflow cluster")])
        certificate = x509.CertificateBuilder(
            issuer_name=name,
            subject_name=name,
            public_key=key.public_key(),
            serial_number=x509.random_serial_number(),
            # A key is retired by replacing it, so neither time nor a wrong clock locks a cluster out.
            not_valid_before=datetime.datetime(1970, 1, 1),
            not_valid_after=datetime.datetime(9999, 12, 31, 23, 59, 59),
        ).add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        pem = serialization.Encoding.PEM
        secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        return cls(secret + certificate.sign(key, hashes.SHA256()).public_bytes(pem))

    def save(self, path: Path) -> None:
        """Write a new file that only its owner can read. Never overwrites, and follows no symbolic link."""
        try:
            descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        except FileExistsError:
            raise AlreadyExistsError(f"{os.fspath(path)!r} exists, and a key is never overwritten") from None
        try:
            with open(descriptor, "wb") as file:
                file.write(self.pem)
        except BaseException:
            os.unlink(path)
            raise


def _context(protocol: ssl._SSLMethod, pem: bytes) -> ssl.SSLContext:
    context = ssl.SSLContext(protocol)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    context.check_hostname = False  # holding the key is the identity, wherever its holder runs
    context.verify_mode = ssl.CERT_REQUIRED
    # `ssl` loads a private key only from a path, and this one leaves nothing on a disk.
    with open(os.memfd_create("actorflow-key"), "wb", buffering=0) as file:
        file.write(pem)
        path = f"/proc/self/fd/{file.fileno()}"
        context.load_cert_chain(path, password=b"")
        context.load_verify_locations(path)
    return context
