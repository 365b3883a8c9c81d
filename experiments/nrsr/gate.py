"""How often the gate keeps exactly the real columns. A run that is cut short goes on where it stopped.

python experiments/nrsr/gate.py experiments/nrsr/gate.yaml [key=value ...]
"""

import csv
import json
import sys
import zlib
from dataclasses import dataclass, field
from pathlib import Path

from joblib import Parallel, delayed
from scipy.stats import binomtest

from srlab.bench.problems import make_problem
from srlab.bench.suites import Benchmark, select
from srlab.config import load_config, to_plain
from srlab.nrsr.config import GateConfig
from srlab.nrsr.screening import screen
from srlab.training.runtime import one_thread

COLUMNS = ["setting", "key", "problem", "real_lost", "irrelevant_kept"]


@dataclass
class Setting:
    irrelevant: int = 10
    rows: int = 20_000
    noise: float = 0.0
    seed: int = 0
    gate: GateConfig = field(default_factory=GateConfig)

    @property
    def key(self) -> str:
        """Stored with each result, so that those of other settings are never taken for this one's."""
        return f"{zlib.crc32(json.dumps(to_plain(self), sort_keys=True).encode()):08x}"


@dataclass
class Config:
    problems: list[str]
    settings: dict[str, Setting]
    results: str = "experiments/nrsr/gate.csv"
    jobs: int = 1


def measure(label: str, setting: Setting, benchmark: Benchmark) -> list[object]:
    problem = make_problem(
        benchmark, seed=setting.seed, noise=setting.noise, irrelevant=setting.irrelevant, rows=setting.rows
    )
    with one_thread():
        kept = set(screen(problem.X, problem.y, setting.gate, setting.seed).kept)
    real = set(problem.real_columns)
    return [label, setting.key, benchmark.name, len(real - kept), len(kept - real)]


def read(path: Path) -> dict[tuple[str, str], tuple[int, int]]:
    rows = csv.DictReader(path.read_text().splitlines())
    return {(row["key"], row["problem"]): (int(row["real_lost"]), int(row["irrelevant_kept"])) for row in rows}


def main(config: Config) -> None:
    path, benchmarks = Path(config.results), select(config.problems)
    if not path.exists():
        path.write_text(",".join(COLUMNS) + "\n")
    done = read(path)
    jobs = [
        delayed(measure)(label, setting, benchmark)
        for label, setting in config.settings.items()
        for benchmark in benchmarks
        if (setting.key, benchmark.name) not in done
    ]
    with path.open("a", buffering=1) as file:
        csv.writer(file, lineterminator="\n").writerows(Parallel(config.jobs, return_as="generator")(jobs))

    done = read(path)
    print(
        "| Setting | Exactly right | 95% interval | A real column lost | Only spare columns kept |\n" + "|---" * 5 + "|"
    )
    for label, setting in config.settings.items():
        results = {benchmark.name: done[setting.key, benchmark.name] for benchmark in benchmarks}
        lost = [name for name, (n_lost, _) in results.items() if n_lost]
        spare = [name for name, (n_lost, n_spare) in results.items() if n_spare and not n_lost]
        test = binomtest(len(results) - len(lost) - len(spare), len(results))
        low, high = test.proportion_ci(method="wilson")
        rate = f"{test.k}/{test.n} = {test.statistic:.1%} | {low:.0%}-{high:.0%}"
        print(f"| {label} | {rate} | {', '.join(lost)} | {', '.join(spare)} |")


if __name__ == "__main__":
    main(load_config(Config, sys.argv[1], sys.argv[2:]))
