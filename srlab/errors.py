"""Errors that are the user's to fix, and those that are no errors at all."""

import errno
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class InputError(ValueError):
    """A table, config, checkpoint or argument cannot be used. The message names the cause."""

    status = 2  # of the command


class Setback(InputError):
    """Nothing is wrong with what the user asked for, but the disk is full or the cluster has gone."""

    status = 1


def cannot_write(what: object, error: OSError) -> InputError:
    return (Setback if error.errno in NO_ROOM else InputError)(f"cannot write {what}: {error.strerror}")


@contextmanager
def unwrapping_signals() -> Iterator[None]:
    """Numba turns a signal's exception into SystemErrors if it comes while a kernel hands back its arrays."""
    try:
        yield
    except SystemError as error:
        cause: BaseException | None = error
        while isinstance(cause, SystemError):
            cause = cause.__cause__
        if isinstance(cause, KeyboardInterrupt | SystemExit):
            raise cause from None
        raise


@contextmanager
def ctrl_c_put_off() -> Iterator[None]:
    """Ctrl-C takes effect when the block ends."""
    if threading.current_thread() is not threading.main_thread():  # only that one hears signals
        yield
        return
    heard = []
    before = signal.signal(signal.SIGINT, lambda number, _: heard.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)
        if heard:
            signal.raise_signal(signal.SIGINT)


@contextmanager
def ctrl_c_held_back() -> Iterator[None]:
    """New processes inherit this, which covers their imports, before they can ignore the signal themselves."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
