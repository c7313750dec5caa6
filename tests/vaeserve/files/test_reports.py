"""Tables as reports lay them out: with merged cells, subtotals and totals."""

import csv
import io
import zipfile

import numpy as np
import openpyxl
import pytest

from tests.support.fields import field
from vaeserve._files import ReadOptions, stream_rows
from vaeserve_model.errors import InputError
from vaeserve_model.kinds import TableKind

NAMES = ["depot", "item", "crates", "kg"]
LEEDS = [["Leeds", "nails", 4, 10.5], ["Leeds", "glue", 7, 2.25], ["Leeds", "nails", 1, 3.0]]
YORK = [["York", "glue", 2, 1200.5], ["York", "tape", 9, 0.75]]
SCHEMA = TableKind(columns=[field(name="crates", type="r")])


def workbook(rows, *merged):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def delimited(rows):
    csv.writer(text := io.StringIO()).writerows(rows)
    return text.getvalue()


def test_a_merged_label_is_in_every_row_but_a_blank_one(read):
    rows = [["Stock"], NAMES, *LEEDS[:2], [], LEEDS[2], *YORK]
    merged = read(workbook(rows, "A1:D1", "A3:A6", "A7:A9"), "a.xlsx")
    assert merged == read(delimited([NAMES, *LEEDS, *YORK]))
    assert merged["depot"] == ["Leeds"] * 3 + ["York"] * 2


def test_a_gap_that_is_not_merged_stays_one(read):
    rows = [NAMES, *LEEDS, YORK[0], [None, *YORK[1][1:]]]
    assert read(workbook(rows, "A2:A4"), "a.xlsx")["depot"] == [*["Leeds"] * 3, "York", None]


def test_merged_cells_of_an_ods_file(read):
    def row(first, number):
        cell = f'<table:table-cell office:value-type="float" office:value="{number}"/>'
        return f"<table:table-row>{first}{cell}</table:table-row>"

    def text(words, more=""):
        kind = 'office:value-type="string"'
        return f"<table:table-cell {kind} {more}><text:p>{words}</text:p></table:table-cell>"

    rows = f"<table:table-row>{text('depot')}{text('crates')}</table:table-row>"
    rows += row(text("Leeds", 'table:number-rows-spanned="2"'), 4)
    rows += row("<table:covered-table-cell/>", 7) + row("<table:table-cell/>", 2)
    with zipfile.ZipFile(saved := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="Stock">{rows}</table:table>')
    assert read(saved.getvalue(), "a.ods") == {
        "depot": ["Leeds", "Leeds", None],
        "crates": [4, 7, 2],
    }


def test_a_heading_merged_across_the_table_is_refused(read):
    with pytest.raises(InputError, match="row 5, 'The north', is merged across the table"):
        read(workbook([NAMES, *LEEDS, ["The north"], *YORK], "A5:D5"), "a.xlsx")


SUBTOTALS = {
    "Leeds Total": (["Leeds Total", None, 12, 15.75], ["York Total", None, 11, 1201.25]),
    "Total for Leeds": (["Total for Leeds", "", 12, ""], ["Total for York", "", 11, ""]),
    "SUBTOTAL": (["Leeds", "SUBTOTAL", 12, 15.75], ["York", "SUBTOTAL", 11, 1201.25]),
    "Sub-total:": (["Sub-total:", "all", "", "$15.75"], ["Sub-total:", "all", "", "$1,201.25"]),
    # These no longer add up, as after rows were deleted.
    "Leeds - total": (["Leeds - total", None, 50, 99], ["York - total", None, 60, 99]),
    "Subtotal": (["Subtotal", None, 50, 99], ["Subtotal", None, 60, 99]),
}


@pytest.mark.parametrize("label", SUBTOTALS)
@pytest.mark.parametrize(("name", "write"), [("a.csv", delimited), ("a.xlsx", workbook)])
def test_subtotals_are_refused_by_name(read, save, label, name, write):
    leeds, york = SUBTOTALS[label]
    content = write([NAMES, *LEEDS, leeds, *YORK, york])
    message = f"(line|row) 5, '{label}', is a row of totals; delete it and the 1 like it"
    with pytest.raises(InputError, match=message):
        read(content, name)
    with pytest.raises(InputError, match=message):
        next(stream_rows(save(content, name), SCHEMA, ReadOptions(), 2))


def test_subtotals_with_decimal_commas_are_refused(read):
    text = "ort;ware;kg\nUlm;Leim;1.200,5\nUlm;Band;0,75\nUlm;Summe;1.201,25\nBonn;Leim;2,5\n"
    with pytest.raises(InputError, match="line 4, 'Summe'"):
        read(text)


def test_subtotals_within_a_merged_label_and_totals_above_their_rows_are_refused(read):
    leeds, york = SUBTOTALS["SUBTOTAL"]
    with pytest.raises(InputError, match="row 5, 'SUBTOTAL'"):
        read(workbook([NAMES, *LEEDS, leeds, *YORK, york], "A2:A5", "A6:A8"), "a.xlsx")
    with pytest.raises(InputError, match="line 2, 'Grand Total'"):
        read(delimited([NAMES, ["Grand Total", "all", 23, 1217], *LEEDS, *YORK]))


@pytest.mark.parametrize("label", ["Total", "Total loss", "Colgate Total", "Subtotal"])
@pytest.mark.parametrize("share", [0.01, 0.3, 0.8])
def test_a_label_that_only_says_total_is_data(read, label, share):
    random = np.random.default_rng(0)
    labels = random.choice([label, "Colgate", "Shell"], 300, p=[share, *[(1 - share) / 2] * 2])
    rows = zip(labels, *random.integers(0, 4, (3, 300)), strict=True)
    assert read(delimited([NAMES, *rows]))["depot"] == labels.tolist()


def test_keep_says_that_a_total_is_data(read, save):
    text = "sex,crates\nmale,4\nfemale,5\ntotal,9\n"
    with pytest.raises(InputError, match="--keep 'total'"):
        read(text)
    assert read(text, keep=("total",))["crates"] == [4, 5, 9]
    remembering = SCHEMA.changed(keep=("total",))
    assert len(list(stream_rows(save(text), remembering, ReadOptions(), 1))) == 3
