import os
import subprocess
import sys

KERNEL = "from srlab.expr.jit import *\n{imports}\n@{how}\ndef {name}(x):\n    return {value}\n"


def write(folder, name, value, calls=None, how="compiled"):
    imports = f"from {calls} import {calls}" if calls else ""
    (folder / f"{name}.py").write_text(KERNEL.format(imports=imports, how=how, name=name, value=value))


def run(folder, code, **environment):
    command, environment = [sys.executable, "-B", "-c", code], os.environ | environment
    return subprocess.run(command, cwd=folder, env=environment, text=True, capture_output=True, check=True)


def test_cached_kernels_find_those_that_they_call_and_follow_their_edits(tmp_path):
    write(tmp_path, "inner", "x + 1", how="compiled_apart")
    write(tmp_path, "middle", "inner(x) + inner(0.5)", calls="inner")
    write(tmp_path, "outer", "10 * middle(x)", calls="middle")
    assert run(tmp_path, "from middle import middle; print(middle(1))").stdout == "3.5\n"

    # The first run compiles `outer` around cached code. The second loads only machine code, and none of the compiler.
    code = "import sys, outer; print(outer.outer(1), 'numba.np.linalg' in sys.modules)"
    assert [run(tmp_path, code).stdout for _ in range(2)] == ["35.0 True\n", "35.0 False\n"]

    write(tmp_path, "inner", "x + 2", how="compiled_apart")
    assert run(tmp_path, code).stdout == "55.0 True\n"


def test_a_cache_that_cannot_be_written_gives_one_warning_with_its_cure(tmp_path):
    write(tmp_path, "inner", "x + 1", how="compiled_apart")
    write(tmp_path, "outer", "10 * inner(x)", calls="inner")
    blocked = tmp_path / "__pycache__"
    blocked.touch()  # a file in the folder's place stops root too
    homes = dict.fromkeys(["NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME"], str(blocked))
    result = run(tmp_path, "import outer; print(outer.outer(1))", **homes)
    assert result.stdout == "20\n"
    assert result.stderr.count("Warning") == 1 and "set NUMBA_CACHE_DIR" in result.stderr
