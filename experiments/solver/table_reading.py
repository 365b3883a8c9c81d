"""Times srlab's table reader against pandas.read_csv, in CPU seconds of one process.

python experiments/solver/table_reading.py [ROWS]
"""

import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from srlab.tables.table import read_table


def cpu_seconds(read: Callable[[Path], object], path: Path) -> float:
    start = time.process_time()
    read(path)
    return time.process_time() - start


def main(rows: int) -> None:
    warnings.simplefilter("ignore", pd.errors.DtypeWarning)
    numbers = np.random.default_rng(0).normal(size=(min(rows, 20_000), 10))

    def text(style: str) -> str:
        block = pd.DataFrame(numbers).to_csv(index=False, header=False, float_format=style)
        return "a,b,c,d,e,f,g,h,i,y\n" + block * (rows // len(numbers))

    short = text("%.6g")
    middle = short.index("\n", len(short) // 2) + 1
    tables = {
        "17 digits": text("%.17g"),
        "6 digits": short,
        "6 digits, a gap and a stray word": short[:middle] + "1,,3,4,5,6,7,8,broken,10\n" + short[middle:],
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for name, content in tables.items():
            path.write_text(content)
            times = [[cpu_seconds(read, path) for read in (pd.read_csv, read_table)] for _ in range(5)]
            theirs, ours = np.min(times, axis=0)
            print(f"{name}: pandas {theirs:.2f} s, srlab {ours:.2f} s, ratio {ours / theirs:.2f}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000)
