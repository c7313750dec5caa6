"""`validate --report`: one page about a batch, for someone who has never heard of vaeserve."""

from collections.abc import Iterator, Mapping, Sequence
from html import escape
from itertools import groupby

from PIL import Image

from vaeserve_model.operations.validation.result import Alert, ColumnCheck, Validation
from vaeserve_training.report.charts import figure
from vaeserve_training.report.html import bullets, document, grid, photograph, prose, section, table

# So that it prints on about a page.
MOST_ROWS = 6
MOST_PICTURES = 9
MOST_COLUMNS = 8
MOST_LINES = 6  # of problems, and of notes
MOST_REASONS = 3  # of one row
MOST_CELLS = 16  # of one row
LONGEST_CELL = 40  # characters

TERMS = " A gap is a blank cell, and drift is a change in how often values occur."


def validation_page(
    result: Validation,
    model_name: str,
    data_name: str,
    cells: Mapping[int, Mapping[str, str]],
    maps: Mapping[int, Image.Image] | None = None,
) -> str:
    """`result.alerts` starts with the worst row's. `cells` has those rows as the file has them.

    If the rows are pictures, `maps` has those with their maps over them.
    """
    noun, terms = ("row", TERMS) if maps is None else ("picture", "")
    origin = (
        f"Its {_counted(result.rows, noun)} {'was' if result.rows == 1 else 'were'} compared "
        f"with {model_name}, a model that vaeserve made by training on earlier data of this kind."
    )
    parts = [
        f"<h1>Data check of {escape(data_name)}</h1><p>{escape(origin + terms)}</p>",
        _verdict(result, noun),
        f'<div class="pair">{_alerts(result, noun)}{_columns(result.columns)}</div>',
        _worst_rows(result, cells) if maps is None else _worst_pictures(result, cells, maps),
    ]
    title = f"{data_name}: {'passed' if result.passed else 'failed'}"
    return document(title, parts, layout="brief")


def _verdict(result: Validation, noun: str) -> str:
    if result.passed:
        tone, headline = "fit", "Passed"
        why = "<p>As a whole, this data is like the data that the model learnt from.</p>"
    else:
        tone, headline, why = "unfit", "Failed", bullets(_some(result.problems))
    notes = f"<h3>Also worth knowing</h3>{bullets(_some(result.notes))}" if result.notes else ""
    return (
        f'<div class="verdict {tone}"><h2>{headline}</h2>{why}{notes}'
        f"<h3>What to do</h3>{bullets(_advice(result, noun))}</div>"
    )


def _advice(result: Validation, noun: str) -> Iterator[str]:
    if result.passed:
        yield "The data can be used."
        if result.alerts:
            yield f"Single {noun}s may still be wrong. If each one matters, look at those below."
        return
    rows = f", starting with the {noun}s below" * bool(result.alerts)
    yield f"Before the data is used, check these points with whoever produced it{rows}."
    yield "If it is wrong, mend it and check it again."
    yield "If it is right and things have changed, have the model trained on newer data."


def _alerts(result: Validation, noun: str) -> str:
    found, expected = result.alerting_rows, result.expected_alerting_rows
    longest = max(found, expected, 1)
    lines = [
        ("Found", f"{found:,}", found, "model" if result.passed else "alarm"),
        ("By chance", f"about {expected:,.{int(expected < 10)}f}", expected, "real"),
    ]
    bars = "".join(
        f'<span>{name}: <b>{shown}</b></span><i class="{colour}" style="width:{n / longest:.1%}">'
        "</i>"
        for name, shown, n, colour in lines
    )
    meaning = f"An alert marks a {noun} that looks wrong. A few good {noun}s get one by chance."
    return section(
        f"{noun.capitalize()}s with an alert", meaning, f'<div class="bars">{bars}</div>'
    )


def _columns(columns: Mapping[str, ColumnCheck]) -> str:
    if not columns:
        return ""
    ranked = sorted(columns.items(), key=lambda pair: (not pair[1].failed, -pair[1].alerts))
    notable = {name: own for name, own in ranked if own.failed or _change(own)}
    lines = [(name, _counted(own.alerts, "alert"), _finding(own)) for name, own in notable.items()]
    body = table(["column", "alerts", "finding"], lines[:MOST_COLUMNS]) if lines else ""
    if len(lines) > MOST_COLUMNS:
        body += f"<p>And {len(lines) - MOST_COLUMNS:,} more.</p>"
    others = [
        f"{name} ({n:,})" for name, own in ranked if (n := own.alerts) and name not in notable
    ]
    if others:
        listed = escape(", ".join(_some(others, MOST_COLUMNS)))
        body += f"<p>{'Other alerts' if lines else 'Alerts'}: {listed}.</p>"
    failed = sum(own.failed for own in columns.values())
    meaning = f"{_counted(len(columns), 'column')} checked; {failed or 'none'} failed."
    return section("Columns", meaning, body)


def _finding(column: ColumnCheck) -> str:
    return "; ".join(filter(None, ["Failed" if column.failed else "Passed", _change(column)]))


def _change(column: ColumnCheck) -> str:
    if column.drift and column.drift.drifted:
        return column.drift.change
    if column.gaps > (column.usual_gaps or 0) and column.failed:
        return f"gaps: {column.usual_gaps or 0:.1%} before, {column.gaps:.1%} now"
    return ""


def _worst_rows(result: Validation, cells: Mapping[int, Mapping[str, str]]) -> str:
    rows = [list(own) for _, own in groupby(result.alerts, lambda alert: alert.row)][:MOST_ROWS]
    if not rows:
        return ""
    meaning = "Row 1 is the first row of data. The cells that look wrong are marked."
    listed = "".join(_row(alerts, cells.get(alerts[0].row, {})) for alerts in rows)
    return section(_title(len(rows), result, "rows"), meaning, f'<ol class="rows">{listed}</ol>')


def _worst_pictures(
    result: Validation, cells: Mapping[int, Mapping[str, str]], maps: Mapping[int, Image.Image]
) -> str:
    figures = []
    for alert in result.alerts[:MOST_PICTURES]:
        name = cells[alert.row].get("file", f"Picture {alert.row + 1:,}")
        note = f"{alert.reason[0].upper()}{alert.reason[1:]} (p_value {alert.p_value:.2g})."
        figures.append(figure(name, photograph(maps[alert.row], f"{name}, with its map"), note))
    meaning = "Yellow to red marks what is unusual, on one scale for all pictures."
    title = _title(len(figures), result, "pictures")
    return section(title, meaning, grid(figures, "narrow")) if figures else ""


def _title(shown: int, result: Validation, things: str) -> str:
    if shown < result.alerting_rows:
        return f"The worst {shown} of {result.alerting_rows:,} {things} with an alert"
    return f"The {things} with an alert"


def _row(alerts: Sequence[Alert], cells: Mapping[str, str]) -> str:
    reasons = _some(list(dict.fromkeys(map(_without_flags, alerts))), MOST_REASONS)
    wrong = {alert.column for alert in alerts}
    kept = set(sorted(cells, key=lambda name: name not in wrong)[:MOST_CELLS])
    shown = [_cell(name, text, name in wrong) for name, text in cells.items() if name in kept]
    if len(cells) > len(kept):
        shown.append(f"<span>and {len(cells) - len(kept):,} more</span>")
    said = prose("; ".join(reasons))
    return (
        f'<li><p><b>Row {alerts[0].row + 1:,}</b> {said}</p><p class="cells">{"".join(shown)}</p>'
    )


def _without_flags(alert: Alert) -> str:
    """The remedy for a cell that cannot be read is for whoever runs the command."""
    cause, _, remedy = alert.reason.rpartition("; ")
    return cause if alert.kind == "unreadable" and cause and "--" in remedy else alert.reason


def _cell(name: str, text: str, is_wrong: bool) -> str:
    tag = "mark" if is_wrong else "span"
    return f"<{tag}>{_cut(name)} <bdi>{_cut(text) or '(blank)'}</bdi></{tag}>"


def _cut(text: str) -> str:
    return escape(text if len(text) <= LONGEST_CELL else f"{text[:LONGEST_CELL]}…")


def _some(lines: Sequence[str], most: int = MOST_LINES) -> Sequence[str]:
    return lines if len(lines) <= most else [*lines[:most], f"and {len(lines) - most:,} more"]


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
