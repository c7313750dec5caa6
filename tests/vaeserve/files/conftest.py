import pytest

from tests.support.fields import learnt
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
    """A Table as the plain lists that training or a model finds in it, with None for a gap."""

    def cells(table, schema=None):
        if schema:
            columns = {
                c.name: c.write(v)
                for c, v in zip(schema.columns, schema.codec.from_data(table).T, strict=True)
            }
        else:
            fields = (learnt(*pair, table.conventions) for pair in table.columns.items())
            columns = {column.name: column.write(table.read(column)) for column in fields}
        return {
            name: [None if value != value else value for value in values.tolist()]
            for name, values in columns.items()
        }

    return cells


@pytest.fixture
def read(save, cells):
    def read(content, name="data.csv", **options):
        return cells(read_data(save(content, name), ReadOptions(**options)))

    return read
