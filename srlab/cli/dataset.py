"""What `srlab fit` takes from the benchmarks. It is fetched here because no method may import them."""

import os
import sys
from contextlib import suppress

from srlab.bench.problems import make_problem
from srlab.bench.suites import select
from srlab.data.skeletons import skeleton_of_text
from srlab.errors import InputError
from srlab.nrsr.config import DataConfig
from srlab.tables.table import Table, read_table


def load(config: DataConfig, seed: int) -> Table:
    """The config gets the table's full path, to resume from any folder."""
    if config.table is None:
        problem = make_problem(
            str(config.problem), seed=seed, noise=config.noise, irrelevant=config.irrelevant, rows=config.rows
        )
        return Table.of(problem.X, problem.y, problem.names)
    table = read_table(config.table, config.target, config.ignore)
    config.table = config.table if config.table == "-" else os.path.abspath(os.path.expanduser(config.table))
    renamed = [
        f"{column!r} is called {symbol}" for column, symbol in zip(table.columns, table.symbols) if column != symbol
    ]
    for note in (*table.notes, *renamed, f"the target is {table.target!r}"):
        print(f"srlab: {note}", file=sys.stderr)
    return table


def formulas_of(suites: list[str]) -> list[str]:
    """Those in srlab's operators, since no generator draws any other."""
    formulas = []
    for benchmark in select(suites):
        with suppress(InputError):
            skeleton_of_text(benchmark.formula)
            formulas.append(benchmark.formula)
    return formulas
