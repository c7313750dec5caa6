import pytest

from vaeserve._files import ReadOptions, read_data


@pytest.fixture
def save(tmp_path):
    def save(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def cells():
    """A Table as plain lists, with None for every gap."""

    def cells(table):
        return {
            name: [None if value != value else value for value in column.tolist()]
            for name, column in table.columns.items()
        }

    return cells


@pytest.fixture
def read(save, cells):
    def read(content, name="data.csv", **options):
        return cells(read_data(save(content, name), ReadOptions(**options)))

    return read
