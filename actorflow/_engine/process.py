"""An actor's process, as its parent sees it: a client, or a worker that acts for one."""

from __future__ import annotations

import contextlib
import fcntl
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Mapping, Sequence

# Without these, glibc returns each large temporary to the system, and faults its pages in again.
_MALLOC_TUNING = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(128 << 20)}


class ActorProcess:
    """Started by exec. It is in a process group of its own, which ends when this process does."""

    def __init__(self, module: str, descriptors: Sequence[int], environment: Mapping[str, str]) -> None:
        """Run `module`, with the numbers of `descriptors` as its arguments."""
        with contextlib.ExitStack() as on_failure:
            self._lifeline, theirs = socket.socketpair()
            on_failure.enter_context(self._lifeline)
            with theirs:
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-m", module, *map(str, descriptors)],
                    stdin=subprocess.DEVNULL,
                    pass_fds=[*descriptors, theirs.fileno()],
                    start_new_session=True,
                    env={
                        **_MALLOC_TUNING,
                        **os.environ,
                        **environment,
                        "PYTHONPATH": os.pathsep.join(import_path()),
                    },
                )
                self.pid = self._process.pid
                _kill_on_close(theirs, self.pid)
            on_failure.pop_all()

    def has_exited(self) -> bool:
        """Leaves the process unreaped, so that its id is not reused before `kill` has used it."""
        try:
            return os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None
        except ChildProcessError:
            return True

    def kill(self) -> None:
        """End the actor, with anything that it started."""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)

    def reap(self) -> str:
        """Wait until a killed actor has gone, and say how it ended."""
        status = self._process.wait()
        if signal.getsignal(signal.SIGCHLD) is signal.SIG_IGN:  # the system has thrown the status away
            return f"its actor (pid {self.pid}) ended"
        if status >= 0:
            return f"its actor (pid {self.pid}) exited with status {status}"
        names = {int(number): number.name for number in signal.Signals}
        return f"its actor (pid {self.pid}) was killed by {names.get(-status, f'signal {-status}')}"

    def close(self) -> None:
        self._lifeline.close()

    def disown(self) -> None:
        """Forget the actor without ending it, as a forked child must."""
        self._process.returncode = 0


def import_path() -> tuple[str, ...]:
    entries = [entry for entry in sys.path if isinstance(entry, str)]
    try:
        return tuple(map(os.path.abspath, entries))
    except FileNotFoundError:  # the working directory has been deleted
        return tuple(filter(os.path.isabs, entries))


def fill_standard_descriptors() -> None:
    """A daemon may have closed them. A socket that took such a number would get whatever is printed."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)


def _kill_on_close(lifeline: socket.socket, group: int) -> None:
    """Have the system kill `group` when the other end closes.

    That needs nothing of the actor, which may be deep in C. And unlike a parent-death signal, it is tied
    to this process rather than to the thread that started the actor.
    """
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, -group)
    fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
