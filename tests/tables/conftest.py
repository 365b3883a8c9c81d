import pytest

from srlab.tables.table import read_table


@pytest.fixture
def write(tmp_path):
    def write(content):
        (tmp_path / "table").write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / "table"

    return write


@pytest.fixture
def read(write):
    return lambda content, **choices: read_table(write(content), **choices)
