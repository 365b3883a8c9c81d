import errno
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from srlab.dncl import SHIPPED_MODEL

MODEL = Path(__file__).parents[1] / "export" / "version1.json"


def test_list_shows_components_options_configs_and_suites(srlab_cli, request, forget_plugins):
    listed = srlab_cli("list", "--plugin", request.config.rootpath / "examples" / "my_encoder.py")
    assert listed.code == 0
    for name in ("set_transformer", "gru", "lstm", "symformer", "gaussian", "paper/dncl_bivariate", "Nguyen"):
        assert re.search(rf"^  {name}\b", listed.out, re.MULTILINE)
    assert re.search(r"^  mine +depth=2 slots=8$", listed.out, re.MULTILINE)


def test_overrides_may_stand_on_both_sides_of_a_flag_and_the_last_wins(srlab_cli):
    refused = srlab_cli(
        "fit", "method=first", "--config", "dncl_univariate", "method=second", "--resume", "method=third"
    )
    assert (refused.code, refused.out) == (2, "")
    assert refused.err.startswith("srlab: error: unknown method 'third'")


def test_unknown_arguments_are_refused(srlab_cli):
    for arguments in [(), ("list", "extra"), ("fit", "--config", "dncl_univariate", "--seed=1")]:
        assert srlab_cli(*arguments).code == 2


def in_new_process(*arguments, stdout=subprocess.PIPE, **env):
    command = [sys.executable, "-m", "srlab", *map(str, arguments)]
    return subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, env=os.environ | env)


def test_exports_are_utf8_whatever_the_locale(tmp_path):
    model = tmp_path / "model.json"
    model.write_text(MODEL.read_text().replace("t (s)", "τ (s)"), encoding="utf-8")
    exported = in_new_process("export", model, "numpy", PYTHONIOENCODING="cp1252")
    assert exported.returncode == 0
    assert "τ (s)" in exported.stdout.decode("utf-8")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("arguments", [["--help"], ["export", MODEL, "sympy"]])
def test_printing_to_a_full_disk_gives_one_line_and_status_1(arguments):
    with Path("/dev/full").open("w") as full:
        failed = in_new_process(*arguments, stdout=full, PYTHONUNBUFFERED="")
    assert failed.returncode == 1
    assert failed.stderr == b"srlab: error: cannot write the output: No space left on device\n"


def test_saving_to_a_full_disk_gives_one_line_and_status_1(srlab_cli, tmp_path, monkeypatch):
    def disk_full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("os.fsync", disk_full)
    monkeypatch.setattr("srlab.dncl.checkpoint.exported", lambda _: (b"weights", ""))
    failed = srlab_cli("export-weights", SHIPPED_MODEL, tmp_path / "copy.safetensors")
    assert failed.code == 1
    assert failed.err == f"srlab: error: cannot write {tmp_path / 'copy.safetensors'}: No space left on device\n"
    assert not list(tmp_path.iterdir())
