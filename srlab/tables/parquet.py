"""A Parquet file as rows of cells."""

import io
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from srlab.tables.bulk import CHUNK, HEAD, Irregular, read_bulk, without
from srlab.tables.rows import MAX_CELLS, MAX_COLUMNS, Cells, Row, as_text, check_limit, typed_row

_INDEX = "__index_level_"  # pandas' name for an index that has none


def read_parquet(content: bytes) -> Cells:
    import pyarrow.parquet

    file = pyarrow.parquet.ParquetFile(io.BytesIO(content))
    check_limit(file.metadata.num_rows * file.metadata.num_columns, MAX_CELLS, "cells")
    check_limit(file.metadata.num_columns, MAX_COLUMNS, "columns")
    fields = [f for f in file.schema_arrow if not f.name.startswith(_INDEX) or pyarrow.types.is_temporal(f.type)]
    table = file.read([field.name for field in fields])
    header = Row(0, ["time" if field.name.startswith(_INDEX) else field.name for field in fields])

    def rows(places: np.ndarray) -> list[Row]:
        values = zip(*(column.to_pylist() for column in table.take(places).columns))
        return [typed_row(place + 1, row) for place, row in zip(places.tolist(), values)]

    def written(place: int, lines: np.ndarray) -> Iterator[str]:
        return (as_text(value).strip() for value in table.column(place).take(lines - 1).to_pylist())

    if len(table) > 2 * HEAD:
        with suppress(Irregular):
            head, chunks = rows(np.arange(HEAD)), table.slice(HEAD).to_batches(CHUNK)
            frames = (chunk.to_pandas(ignore_metadata=True) for chunk in chunks)
            bulk, odd = read_bulk([row.cells for row in head], frames, HEAD + 1)
            bulk = bulk._replace(written=written)
            return Cells(head + rows(bulk.lines[odd] - 1), header=header, bulk=without(bulk, odd))
    return Cells(rows(np.arange(len(table))), header=header)
