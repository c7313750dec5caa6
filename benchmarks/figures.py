"""Printing results."""


def table(header, rows):
    """A Markdown table, printed a row at a time as `rows` yields them. Returns the rows."""
    print("\n| " + " | ".join(header) + " |\n|" + " --- |" * len(header), flush=True)
    return [line(row) for row in rows]


def line(row):
    cells = (f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in row)
    print("| " + " | ".join(cells) + " |", flush=True)
    return row
