import csv
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pytest

# Tests run side by side, and sums must not depend on how threads split them. Set before torch loads.
os.environ["OMP_NUM_THREADS"] = "1"
os.environ["WANDB_ERROR_REPORTING"] = "false"
os.environ["PYTHONPATH"] = os.pathsep.join([str(Path(__file__).parent), os.environ.get("PYTHONPATH", "")])

from srlab import registry
from srlab.cli.main import main

TINY = Path(__file__).parent / "training" / "tiny.yaml"


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def srlab_cli(capfd):
    """Runs `srlab ARGS` in this process."""

    def run(*args):
        capfd.readouterr()
        try:
            code = main([str(arg) for arg in args])
        except SystemExit as stop:
            code = stop.code
        return Outcome(code, *capfd.readouterr())

    return run


@pytest.fixture(scope="session")
def launch():
    """Starts `srlab ARGS` in a process group of its own, with standard error joined to standard output."""
    processes = []

    def start(*args, env=(), cwd=None):
        process = subprocess.Popen(
            [sys.executable, "-m", "srlab", *map(str, args)],
            env={**os.environ, **dict(env)},
            cwd=cwd,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )
        processes.append(process)
        return process

    yield start
    for process in processes:
        if process.returncode is None:  # Only a test that failed leaves one.
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.communicate()


@pytest.fixture
def fit(srlab_cli, tmp_path):
    """Trains a tiny DN-CL model in the folder tmp_path / name."""
    return lambda name, *args: srlab_cli("fit", "--config", TINY, f"run_dir={tmp_path / name}", *args)


@pytest.fixture(scope="session")
def read_metrics():
    """The rows of a run folder's metrics.csv that have `column`, without their empty cells."""

    def read(folder, column):
        with open(folder / "metrics.csv", newline="") as file:
            rows = [{key: float(cell) for key, cell in row.items() if cell} for row in csv.DictReader(file)]
        return [row for row in rows if column in row]

    return read


@pytest.fixture
def forget_plugins():
    """Undoes the test's plugins when it ends, or earlier if called, as a new process would."""
    kinds = [kind for kind in vars(registry).values() if isinstance(kind, registry.Registry)]

    def forget():
        for kind in kinds:
            for name in kind.names():
                if kind[name].__module__.startswith("srlab_plugin_"):
                    sys.modules.pop(kind[name].__module__, None)
                    del kind._constructors[name]

    yield forget
    forget()
