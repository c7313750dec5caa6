import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from tests.support.fields import field
from vaeserve._files import ReadOptions, read_data, stream_rows
from vaeserve_model.errors import InputError
from vaeserve_model.kinds import TableKind


@pytest.fixture
def folder(tmp_path):
    def folder(parts):
        for name, columns in parts.items():
            (tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
            pq.write_table(pa.table(columns), tmp_path / name)
        return tmp_path

    return folder


def test_partitions_are_columns(tmp_path, cells):
    columns = {"v": [1.5, 2.5, 3.5], "year": [2023, 2024, 2024], "town": ["a/b c", "d", None]}
    pq.write_to_dataset(pa.table(columns), tmp_path, partition_cols=["year", "town"])
    for name in "_SUCCESS", ".part-0.crc":
        (tmp_path / name).write_text("x")
    found = cells(read_data(tmp_path, ReadOptions()))
    assert list(found) == list(columns)
    assert set(zip(*found.values(), strict=True)) == set(zip(*columns.values(), strict=True))


def test_parts_stream_in_order_and_match_by_name(folder):
    path = folder(
        {
            "part-10": {"id": ["c"], "v": [None]},
            "part-2": {"id": ["b"], "v": [2.5]},
            "part-1": {"v": [1], "id": ["a"]},
            "_temporary/part-3": {"other": [9]},
        }
    )
    schema = TableKind(columns=[field(name="v", type="r")])
    chunks = list(stream_rows(path, schema, ReadOptions(), 10))
    assert [cell for chunk in chunks for cell in chunk.carried["id"].to_pylist()] == ["a", "b", "c"]
    assert chunks[-1].progress == 1


@pytest.mark.parametrize(
    ("name", "other", "message"),
    [
        ("b.parquet", {"w": [1]}, "only one of a.parquet and b.parquet has the column 'v'"),
        ("b.parquet", {"v": ["x"]}, "differ in a column's type"),
        ("_delta_log/0.parquet", {"v": [1]}, "Delta"),
    ],
)
def test_files_that_are_not_one_table_are_refused(folder, name, other, message):
    with pytest.raises(InputError, match=message):
        read_data(folder({"a.parquet": {"v": [1]}, name: other}), ReadOptions())


def test_columns_named_by_years_keep_their_names(folder):
    path = folder({"a.parquet": {"2019": [1.5], "2020": [2.5]}}) / "a.parquet"
    assert list(read_data(path, ReadOptions()).columns) == ["2019", "2020"]


@pytest.mark.parametrize("suffix", ["jpg", "jfif"])
def test_pictures_with_a_table_of_labels_beside_them_are_pictures(folder, suffix):
    path = folder({"labels.parquet": {"label": [1]}})
    Image.new("L", (4, 4)).save(path / f"a.{suffix}", "JPEG")
    assert read_data(path, ReadOptions()).pixels.shape == (1, 4, 4)
