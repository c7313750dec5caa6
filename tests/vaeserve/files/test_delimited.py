import gzip
import re

import pytest

from vaeserve._files import ReadOptions
from vaeserve_model.errors import InputError

CLEAN = 'kind,size,count\nant,1.5,3\n"bee, big",,4\nant,1250.25,5\n'
TABLE = {"kind": ["ant", "bee, big", "ant"], "size": [1.5, None, 1250.25], "count": [3, 4, 5]}

SAVED = {
    "clean": CLEAN,
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "gzip": gzip.compress(CLEAN.encode()),
    "no last newline": CLEAN.rstrip(),
    "blank rows": "\n" + CLEAN.replace("3\n", "3\n  \n,,\n") + ",,\n\n",
    "empty last column": CLEAN.replace("\n", ",\n"),
    "separator after rows only": CLEAN.replace("\n", ",\n").replace("count,", "count"),
    "empty first column": "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "title": "Insects\n\n" + CLEAN,
    "padded title": "Insects,,\nExported,2024-01-31,\n,,\n" + CLEAN,
    "rule": CLEAN.replace("count\n", "count\n----,-,\n"),
    "excel hint": "sep=,\n" + CLEAN,
    "spaces": 'kind , size, count\n ant, 1.5, 3\n "bee, big", NA, 4\nant , 1250.25, 5 \n',
    "tabs": "kind\tsize\tcount\nant\t1.5\t3\nbee, big\t?\t4\nant\t1250.25\t5\n",
    "pipes": "kind|size|count\nant|15e-1|3\nbee, big|-|+4\nant|1,250.25|5.0\n",
    "decimal commas": "kind;size;count\nant;1,5;3\nbee, big;n/a;4\nant;1.250,25;5\n",
    "quoted commas": 'kind,size,count\nant,"1,5",3\n"bee, big",,4\nant,"1 250,25",5\n',
    "single quotes": "'kind','size','count'\n'ant',1.5,3\n'bee, big','',4\n'ant',1250.25,5\n",
    "stray semicolons": CLEAN.replace("\n", ";;;\n") + ";;;\n",
    "stray commas": "kind;size;count;,,\nant;1,5;3;,\nbee, big;;4;,\nant;1250,25;5;\n;;;,,\n",
    "header again": CLEAN.replace("4\n", "4\n\nkind,size,count\n"),
    "header twice": "kind,size,count\n" + CLEAN,
    "letter case": CLEAN.replace("ant,1250", "Ant,1250"),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_reads_like_the_clean_one(read, form):
    assert read(SAVED[form]) == TABLE


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("1,2.5\n3,4\n", {}, {"x0": [1, 3], "x1": [2.5, 4]}),
        ("1,5;2\n3;4,5\n", {}, {"x0": [1.5, 3], "x1": [2, 4.5]}),
        ("1.0e+00  2.5\n 3 4\n", {}, {"x0": [1, 3], "x1": [2.5, 4]}),
        ("0,1,2\n.5,3,4\n", {}, {"x0": [0.5], "x1": [3], "x2": [4]}),
        (",,7\n1,2,5\n4,3,9\n", {}, {"x0": [None, 1, 4], "x1": [None, 2, 3], "x2": [7, 5, 9]}),
        ("a,b\na,c\nd,b\n", {}, {"x0": ["a", "a", "d"], "x1": ["b", "c", "b"]}),
        ("k,v\na,c\nd,b\n", {}, {"k": ["a", "d"], "v": ["c", "b"]}),
        ("2019,2020\n5,3\n", {"header": True}, {"2019": [5], "2020": [3]}),
        ("a,b\nc,d\n", {"header": False}, {"x0": ["a", "c"], "x1": ["b", "d"]}),
        ("by,me\na,b\n1,2\n", {"skip_rows": 1}, {"a": [1], "b": [2]}),
        ("a\tb\n1\t2\n", {"separator": "\\t"}, {"a": [1], "b": [2]}),
        ("a;b\n1.234;2\n", {"decimal": ","}, {"a": [1234], "b": [2]}),
        ("a;b\n1.234;2\n", {"decimal": "."}, {"a": [1.234], "b": [2]}),
        ("a,b\n1.234,2\n", {}, {"a": [1.234], "b": [2]}),
        ("a\n-200.0\nlost\n1\n", {"missing": ("-200", "lost")}, {"a": [None, None, 1]}),
        ("a\ninf\n\u22121\n", {"missing": ("inf",)}, {"a": [None, -1]}),
        ("zip\n02134\n90210\n", {}, {"zip": ["02134", "90210"]}),
        ("id\n9007199254740993\n1\n", {}, {"id": ["9007199254740993", "1"]}),
        ("a\nNone\n-\nNA\nsome\n", {}, {"a": ["None", "-", None, "some"]}),
        ("a\nTRUE\nFalse\n?\n", {}, {"a": ["true", "false", None]}),
        ("gene\nAa\nAA\naa\n", {}, {"gene": ["Aa", "AA", "aa"]}),
        ("a\ncafe\u0301\ncaf\u00e9\n", {}, {"a": ["caf\u00e9"] * 2}),
        ('a,b\n"x\ny",1\n5" nail,2\n', {}, {"a": ["x\ny", '5" nail'], "b": [1, 2]}),
        ("\ufeffa\n1\n", {"encoding": "UTF8"}, {"a": [1]}),
        (
            "a,b\nx,p\ny,q\na,b\nx,q\n",
            {"header": True},
            {"a": ["x", "y", "x"], "b": ["p", "q", "q"]},
        ),
        ("a,b\na,\na,b\n", {"header": True}, {"a": ["a", "a"], "b": [None, "b"]}),
        ("a,b\n't Zand,1\nx;,2\n", {}, {"a": ["'t Zand", "x;"], "b": [1, 2]}),
        ("é,b\n1,2\n".encode("utf-16"), {"encoding": "utf-16"}, {"é": [1], "b": [2]}),
    ],
)
def test_values(read, text, options, expected):
    assert read(text, **options) == expected


MANY = "a,b\n" + "1,2\n" * 200
ANSWERS = "yes,old\nno,young\nno,old\n" * 4
READINGS = "".join(f"0.{i}1,5{i % 3}.5,9{i % 7}.25\n" for i in range(20))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("a,b\n", "no rows"),
        ("a,a\n1,2\n", "2 columns are named 'a'"),
        ("a;b\n1.234;2\n", r"line 2, column 'a': '1.234' could mean 1.234 or 1234.*--decimal"),
        ('a,b\n"1,234",2\n', "line 2.*'1,234'.*--decimal"),
        ("a;b\n1,5;2,5\n2,5;1.5\n", "line 3.*'1.5'.*--decimal"),
        ("a,b\n$5,1\n€6,2\n", r"line 3.*'€6' is in '€', and the column is in '\$'"),
        ("land,2019,2020\nPeru,5,3\nChad,7,2\n", "line 1.*--header"),
        ("Crops,,\nland,2019,2020\nPeru,5,3\nChad,7,2\n", "line 2.*--header"),
        ("a,b\nx,p\ny,q\na,b\nx,q\n", "line 1.*--header or --no-header"),
        ("10,20,50\n" + READINGS, "line 1.*--header or --no-header"),
        ("2.5,7.5,12.5\n" + READINGS, "line 1.*--header or --no-header"),
        ("a,b,c\nmm,,1/s\n" + READINGS, "line 2.*units.*--skip-rows 2.*--header"),
        ("a,a,b\nmin,max,mean\n" + READINGS, "line 2.*second header.*--skip-rows 1.*--header"),
        ("Readings,,\n,,\n" + READINGS, "line 1.*title.*--skip-rows 1.*--header"),
        ("pet,age\nAnswer,Answer\n" + ANSWERS, "line 2.*second header.*--header"),
        ("pet,age\n" + ANSWERS + "age,pet\nold,no\n", "line 14.*header that differs"),
        ("weight\n1,5\n2,5\n3,5\n", "--separator"),
        ('"a,b"\n"1,x"\n', "one column"),
        ("a,b\né,1\n".encode("cp1252"), "--encoding"),
        ("a,b\n1,2\n".encode("utf-16-le"), "--encoding"),
        (gzip.compress(MANY.encode(), mtime=0)[:-9], "cut short"),
        (MANY + "\n1,oops\n", "line 203, column 'b': 'oops'.*--missing"),
        (MANY + "1,inf\n", "line 202.*--missing=inf"),
        (MANY + "1,2,3\n", "line 202.*3 cells"),
        (MANY + "1\n1,2\n", "line 202.*1 cells"),
        (MANY + '1,"2\n1,2\n', "line 202.*quote"),
        ("k,v\na,1\nb,2\nTotal,3\n", "line 4.*totals"),
    ],
    ids=lambda value: ascii(value[-24:]),
)
def test_what_cannot_be_read_for_certain_is_a_message(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize("first", ["0.5,51.5,93.5", "0,0,0", "1,50.5,90.75"])
def test_a_first_row_of_ordinary_numbers_is_data(read, first):
    assert len(read(f"{first}\n{READINGS}")["x0"]) == 21


@pytest.mark.parametrize("top", ["Readings,,\n,,\n", "a,b,c\nmm,mm,s\n", "a,a,b\nlow,high,mean\n"])
def test_the_rows_that_a_message_says_to_skip_leave_all_the_data(read, top):
    with pytest.raises(InputError) as refused:
        read(top + READINGS)
    skipped = int(re.search(r"--skip-rows (\d+)", str(refused.value))[1])
    assert list(read(top + READINGS, skip_rows=skipped).values()) == list(read(READINGS).values())


def test_a_row_that_only_looks_like_a_second_header_is_read_with_the_flag(read):
    assert read("pet,age\nmaybe,baby\n" + ANSWERS, header=True)["age"][0] == "baby"


@pytest.mark.parametrize(
    ("content", "tried"),
    [
        (b"a\n\x81\n", "cp1252"),
        (b"a\n\x81\n", "Windows-1252"),
        ("a\tb\n1\t2\n".encode("utf-16"), "utf-8"),
        ("a\tb\n1\t2\n".encode("utf-16"), "cp1252"),
        ("\ufeffa\tb\n1\t2\n".encode("utf-16-le"), "utf-16-le"),
    ],
)
def test_the_encoding_that_failed_is_named_and_not_suggested(read, content, tried):
    with pytest.raises(InputError, match=f"not {tried} text.*--encoding") as caught:
        read(content, encoding=tried)
    assert tried[-4:] not in str(caught.value).partition("--encoding")[2]


def test_a_wrong_separator_is_a_message(read):
    with pytest.raises(InputError, match="--separator ';'"):
        read("a;b\n1;2\n", separator=",")


@pytest.mark.parametrize(
    "options",
    [{"separator": "ab"}, {"decimal": ";"}, {"encoding": "elvish"}, {"image_size": (129, 8)}],
)
def test_a_bad_option_is_refused_by_its_flag(options):
    with pytest.raises(InputError, match="--" + next(iter(options)).replace("_", "-")):
        ReadOptions(**options)
