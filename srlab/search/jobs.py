"""Work in other processes, and messages to and from them that never hold up a search."""

import math
import multiprocessing
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Any, Protocol

from numba.core.compiler_lock import global_compiler_lock

from srlab.errors import ctrl_c_held_back

# A fork searches at once, where a new process spends seconds on imports. But macOS's libraries do not survive one.
FORKS = sys.platform == "linux"
WATCH_SECONDS = 0.2  # between two looks at whether the parent lives
CLOSING_SECONDS = 1.0


class Channel(Protocol):
    """One end of a pipe, or of its like on a cluster. Once the other end is gone, `recv` raises."""

    def send(self, message: Any, /) -> None: ...

    def recv(self) -> Any: ...


Job = Callable[[Channel], None]
Launch = Callable[[Job], AbstractContextManager[Channel]]  # the job ends with the block


class Lost(Exception):
    """Nothing more will come from the other end. The message is the cause."""


class Link:
    """Threads do the waiting, so that two ends cannot block each other with long messages."""

    def __init__(self, channel: Channel) -> None:
        self._inbox, self._outbox = SimpleQueue[Any](), SimpleQueue[Any]()
        self._writer = Thread(target=self._write, args=(channel,), daemon=True)
        self._writer.start()
        Thread(target=self._read, args=(channel,), daemon=True).start()

    def send(self, message: Any) -> None:
        self._outbox.put(message)

    def receive(self, seconds: float) -> Any:
        """None if nothing comes in that time."""
        try:
            message = self._inbox.get(timeout=max(seconds, 0) if seconds < math.inf else None)
        except Empty:
            return None
        if isinstance(message, Lost):
            raise message
        return message

    def close(self, seconds: float = CLOSING_SECONDS) -> None:
        """Waits so long for what is still to be sent."""
        self._outbox.put(None)
        self._writer.join(seconds if seconds < math.inf else None)

    def _read(self, channel: Channel) -> None:
        try:
            while True:
                self._inbox.put(channel.recv())
        except Exception as error:
            self._inbox.put(Lost("its process died" if isinstance(error, OSError) or not str(error) else error))

    def _write(self, channel: Channel) -> None:
        with suppress(Exception):  # the reader tells of the loss
            while (message := self._outbox.get()) is not None:
                channel.send(message)


@contextmanager
def in_process(job: Job) -> Iterator[Channel]:
    """On this machine."""
    context, process = _context(), None
    try:
        # A fork could never compile if another thread held that lock. Nor may that thread's fork inherit the far end.
        with ctrl_c_held_back(), global_compiler_lock:
            near, far = context.Pipe()
            with far:
                process = context.Process(target=_run, args=(job, far, os.getpid()), daemon=True)
                process.start()
        yield near
    finally:
        if process and process.pid:
            if process.is_alive():  # A fork inherits the program's handlers, which may ignore a politer signal.
                os.kill(process.pid, signal.SIGTERM if sys.platform == "win32" else signal.SIGKILL)
            process.join()


def _context() -> Any:
    if FORKS:
        return multiprocessing.get_context("fork")
    from joblib.externals.loky.backend import get_context  # unlike spawn, it does not run the user's script again

    return get_context("loky")


def _run(job: Job, channel: Channel, parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if sys.platform != "win32":  # a fork holds both ends of its pipe, which so never closes
        Thread(target=_end_with, args=(parent,), daemon=True).start()
    job(channel)


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(WATCH_SECONDS)
    os._exit(0)
