"""Keys, versions, and what the port does with those who prove nothing."""

import contextlib
import json
import os
import pickle
import select
import socket
import ssl
import stat
import time

import psutil
import pytest
from click.testing import CliRunner

import actorflow as af
from actorflow._cli import main
from actorflow._cluster import versions
from actorflow._cluster.addresses import Address
from actorflow._cluster.connection import ADMITTED, TICKET_MARK, Connection, new_ticket
from actorflow._cluster.control import open_control
from actorflow._cluster.credential import Credential
from actorflow._wire import protocol
from actorflow._wire.channel import encode
from actorflow.errors import FailedPreconditionError, UnauthenticatedError
from actorflow_workers.daemon.gate import MOST_NEWCOMERS
from tests.cluster.workers import Worker
from tests.helpers import eventually


def is_closed(sock, seconds=10):
    """Whether the worker hangs up, whatever it says first."""
    sock.settimeout(seconds)
    try:
        while sock.recv(4096):
            pass
    except TimeoutError:
        return False
    except ConnectionError:
        pass
    return True


def test_keygen_writes_a_private_file_once(tmp_path):
    path, link = tmp_path / "cluster.pem", tmp_path / "link"
    assert CliRunner().invoke(main, ["keygen", str(path)]).exit_code == 0
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    written = path.read_bytes()
    link.symlink_to(tmp_path / "elsewhere")
    for taken in (path, link):
        again = CliRunner().invoke(main, ["keygen", str(taken)])
        assert (again.exit_code, again.output) == (
            1,
            f"Error: '{taken}' exists, and a key is never overwritten\n",
        )
    assert CliRunner().invoke(main, ["keygen", "--if-missing", str(path)]).exit_code == 0
    assert path.read_bytes() == written and not link.exists()


def test_a_key_is_not_shown_by_mistake(key):
    with pytest.raises(ValueError, match="not its contents") as caught:
        af.Cluster(key=key.read_text())
    assert "PRIVATE" not in str(caught.value)
    with pytest.raises(TypeError, match="not pickled"):
        pickle.dumps(af.Cluster(key=key))


def test_a_key_that_everyone_can_read_is_pointed_out(tmp_path, caplog):
    Credential.generate().save(path := tmp_path / "copied.pem")
    af.Cluster(key=path)
    assert not caplog.records
    path.chmod(0o644)
    af.Cluster(key=path)
    assert f"every user can read the key file '{path}'" in caplog.text


def test_another_key_is_refused(workers, tmp_path):
    Credential.generate().save(other := tmp_path / "other.pem")

    def is_refused_and_logged():  # the log takes one refusal a second
        with pytest.raises(UnauthenticatedError, match=f"{workers[0].address} has a different key"):
            af.EagerSession(cluster=af.Cluster([workers[0].address], key=other))
        return "it has a different key" in workers[0].log

    eventually(is_refused_and_logged)


@pytest.fixture(params=["no key", "another key"])
def stranger(request):
    """The TLS settings of a client that would accept any worker."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if request.param == "another key":
        context = Credential.generate().client
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


def test_a_worker_tells_a_stranger_nothing(workers, stranger):
    with Connection.dial(Address.parse(workers[0].address), 10, None) as connection, pytest.raises(OSError):
        connection.secure(stranger, 10).receive(10)


def launch(control, tickets):
    request = {"client": "test", "device": "cpu:0", "threads": 0, "tickets": tickets, "timeout": 10}
    assert "pid" in control.ask({"launch": {**request, "versions": versions.ours()}})


def present(address, ticket, context):
    connection = Connection.dial(address, 30, None)
    connection.socket.sendall(TICKET_MARK + ticket.encode())
    connection.require(select.POLLIN, 30)
    assert connection.socket.recv(1) == ADMITTED
    return connection.secure(context, 30)


def test_an_actor_refuses_a_connection_that_was_meant_for_another(workers, key):
    address, tickets, credential = Address.parse(workers[1].address), [new_ticket()], Credential.load(key)
    with open_control(address, credential, 30) as control:
        launch(control, tickets)
        with present(address, tickets[0], credential.client) as connection:
            connection.send(new_ticket().encode())
            assert "exited with status 1" in control.hear(30)["ended"]
    assert "meant for another actor" in workers[1].log


def test_a_ticket_is_used_once_and_is_no_key(workers, key, stranger, tmp_path):
    class Touch:
        def __reduce__(self):
            return open, (str(tmp_path / "unpickled"), "w")

    address, tickets = Address.parse(workers[1].address), [new_ticket(), new_ticket()]
    settings = protocol.Settings("cpu:0", "", 1, None, 0, None)
    frame = encode(([(protocol.START, *settings), (protocol.DEFINE, 1, pickle.dumps(Touch()))], []))
    with open_control(address, Credential.load(key), 30) as control:
        launch(control, tickets)
        with present(address, tickets[0], stranger) as connection:
            with contextlib.suppress(OSError):
                connection.send(tickets[0].encode())
                connection.send(len(frame).to_bytes(2, "little") + frame)
            assert "exited with status 1" in control.hear(30)["ended"]
    assert not (tmp_path / "unpickled").exists()
    for ticket in tickets:
        with pytest.raises(ConnectionError):
            Connection.to_actor(address, ticket, stranger, 30, None)


@pytest.mark.parametrize(
    "garbage",
    [
        b"GET / HTTP/1.1\r\n\r\n",
        b"T" + b"0" * 32,
        pickle.dumps(print),
        b"\x16\x03\x01\x40\x00\x01\x01\xff\xff" * 4000,
    ],
    ids=["http", "ticket", "pickle", "endless hello"],
)
def test_garbage_is_dropped_at_once(workers, garbage):
    with socket.create_connection(workers[0].endpoint) as sock:
        with contextlib.suppress(ConnectionError):
            sock.sendall(garbage)
        assert is_closed(sock, 3)


def test_silent_connections_are_limited_and_hold_up_nobody(workers, cluster):
    with contextlib.ExitStack() as stack:
        silent = [
            stack.enter_context(socket.create_connection(workers[1].endpoint))
            for _ in range(MOST_NEWCOMERS + 20)
        ]
        assert is_closed(silent[0], 3) and not is_closed(silent[-1], 0.01)
        with af.EagerSession(cluster=cluster, devices=["/task:1"]) as session:
            assert int(session.asarray(1) + 1) == 2
    assert workers[1].log.count("refused") < 20


def test_a_flood_leaves_descriptors_free_and_other_hosts_alone(tmp_path, key):
    prelude = (
        "import resource, actorflow_workers.daemon.gate as gate\n"
        "gate.HANDSHAKE_SECONDS = 100\n"
        "resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))"
    )
    with Worker(tmp_path, key, prelude=prelude) as worker, contextlib.ExitStack() as stack:
        slow, *flood = (
            stack.enter_context(socket.create_connection(worker.endpoint, source_address=(host, 0)))
            for host in ["127.0.0.1"] + ["127.0.0.2"] * 200
        )
        assert is_closed(flood[150]) and not is_closed(slow, 0.01)
        with af.EagerSession(cluster=af.Cluster(worker.address, key=key)) as session:
            assert int(session.asarray(1) + 1) == 2
        assert "Traceback" not in worker.log


def test_nonsense_from_a_holder_of_the_key_ends_only_its_connection(workers, key):
    with Connection.dial(Address.parse(workers[0].address), 10, None) as connection:
        greeting = json.loads(connection.secure(Credential.load(key).client, 10).receive(10))
        connection.send(b'{"launch": 3}\n')
        assert is_closed(connection.socket)
    assert greeting["devices"] == list(workers[0].status()["devices"]) == ["cpu:0", "cpu:1"]


def test_a_slow_handshake_is_cut_and_another_version_is_refused(key, tmp_path):
    prelude = (
        "import numpy, actorflow_workers.daemon.gate as gate\n"
        "gate.HANDSHAKE_SECONDS, numpy.__version__ = 1, '1.26.4'"
    )
    with Worker(tmp_path, key, prelude=prelude) as worker, socket.create_connection(worker.endpoint) as slow:
        began = time.monotonic()
        slow.sendall(b"\x16\x03")
        both = f"the worker has NumPy 1.26.4 and the client NumPy {versions.ours()['NumPy']}"
        with pytest.raises(FailedPreconditionError, match=both):
            af.EagerSession(cluster=af.Cluster([worker.address], key=key))
        with open_control(Address.parse(worker.address), Credential.load(key), 10) as control:
            assert both in control.ask({"launch": {"versions": versions.ours()}})["refused"]
        assert is_closed(slow) and time.monotonic() - began > 0.9 and not worker.actors()


@pytest.mark.parametrize(
    ("name", "ours", "patched", "other"),
    [
        ("Python", "3.12.1", "3.12.9", "3.13.1"),
        ("NumPy", "2.1.0", "2.3.4", "3.1.0"),
        ("protocol", "1", "1", "2"),
    ],
)
def test_which_differences_matter(name, ours, patched, other):
    assert not versions.skew({name: patched}, {name: ours})
    assert (
        versions.skew({name: other}, {name: ours})
        == f"the worker has {name} {other} and the client {name} {ours}"
    )


def test_only_a_worker_listens_and_on_one_port(workers, remote, session):
    def listening(pid):
        return [
            tuple(each.laddr) for each in psutil.Process(pid).net_connections() if each.status == "LISTEN"
        ]

    session.start()
    remote.asarray(1).to_device(remote.devices[2]).numpy()
    assert listening(workers[0].process.pid) == [workers[0].endpoint]
    for pid in (os.getpid(), session.devices[0].pid, remote.devices[0].pid, remote.devices[2].pid):
        assert not listening(pid)
