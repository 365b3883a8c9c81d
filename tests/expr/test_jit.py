import subprocess
import sys

KERNEL = "from srlab.expr.jit import compiled\n{imports}\n@compiled\ndef {name}():\n    return {value}\n"


def test_editing_a_kernel_recompiles_its_callers_in_other_files(tmp_path):
    (tmp_path / "outer.py").write_text(KERNEL.format(imports="from inner import inner", name="outer", value="inner()"))
    for value in ("1", "22"):
        (tmp_path / "inner.py").write_text(KERNEL.format(imports="", name="inner", value=value))
        command = [sys.executable, "-c", "import outer; print(outer.outer())"]
        assert subprocess.check_output(command, cwd=tmp_path, text=True).strip() == value
