"""What units add to the start of `srlab solve`, in CPU seconds of a fresh process with an empty home folder.

python experiments/solver/start_up.py [ANOTHER_CHECKOUT]

The other checkout, such as that of an earlier release, is timed on the same tables.
"""

import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
REPEATS = 5


def cpu_seconds(checkout: Path, home: str, words: list[str]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    environment = os.environ | {"PYTHONPATH": str(checkout), "HOME": home}
    command = [sys.executable, "-m", "srlab", "solve", *words]
    subprocess.run(command, cwd=home, env=environment, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main(others: list[Path]) -> None:
    with tempfile.TemporaryDirectory() as home:
        planets, bare = ROOT / "examples" / "planets.csv", Path(home, "bare.csv")
        bare.write_text("planet,distance,period\n" + planets.read_text().partition("\n")[2])
        tables = {"with units": [str(planets)], "without units": [str(bare)]}
        runs = {(checkout, name): words for checkout in (*others, ROOT) for name, words in tables.items()}
        runs[ROOT, "with a unit that needs Pint itself"] = [str(planets), "--units", "distance=gigafurlong"]
        times = [[cpu_seconds(checkout, home, words) for (checkout, _), words in runs.items()] for _ in range(REPEATS)]
    for (checkout, name), seconds in zip(runs, zip(*times)):
        print(f"{checkout}, {name}: {min(seconds):.2f} s")


if __name__ == "__main__":
    main([Path(word).resolve() for word in sys.argv[1:]])
