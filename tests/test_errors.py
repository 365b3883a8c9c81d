import signal

import numpy as np
import pytest

from srlab.errors import ctrl_c_put_off, unwrapping_signals
from srlab.nrsr.reward import _look_up


def test_ctrl_c_inside_a_kernel_is_still_ctrl_c():
    tokens, lengths, keys = np.zeros((50, 200_000), np.int32), np.full(200_000, 50), np.zeros(16, np.int64)
    _look_up(tokens, lengths, keys)
    before = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt), unwrapping_signals():
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.02)
            while True:
                _look_up(tokens, lengths, keys)
    finally:
        signal.signal(signal.SIGVTALRM, before)


def test_another_system_error_passes():
    with pytest.raises(SystemError), unwrapping_signals():
        raise SystemError from ValueError()


def test_ctrl_c_that_is_put_off_comes_after_the_block():
    steps, before = [], signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt), ctrl_c_put_off():
            signal.raise_signal(signal.SIGINT)
            steps.append("finished")
    finally:
        signal.signal(signal.SIGINT, before)
    assert steps == ["finished"]
