"""Fine-tunes the shipped model on every other line of a file of formulas, and leaves the rest for a judge.

python experiments/dncl/field.py FORMULAS.csv FOLDER [key=value ...]

FOLDER gets known.csv, which is trained on, unseen.csv, which is not, and the weights as field.safetensors.
"""

import subprocess
import sys
from pathlib import Path


def srlab(*arguments: object) -> None:
    subprocess.run([sys.executable, "-m", "srlab", *map(str, arguments)], check=True)


if __name__ == "__main__":
    (header, *lines), folder = Path(sys.argv[1]).read_text(encoding="utf-8").splitlines(), Path(sys.argv[2])
    folder.mkdir(parents=True, exist_ok=True)
    for name, half in {"known": lines[::2], "unseen": lines[1::2]}.items():
        (folder / f"{name}.csv").write_text("\n".join([header, *half, ""]), encoding="utf-8")
    settings = f"run_dir={folder / 'run'}", f"data.generator.path={folder / 'known.csv'}", *sys.argv[3:]
    srlab("fit", "--config", "dncl_field", *settings)
    srlab("export-weights", folder / "run" / "last.ckpt", folder / "field.safetensors")
