"""Which of two models is better, on the same rows.

A `contest` first finds what both measure alike, in `common`. Each model then goes through the rows
by itself, and `scoring` keeps a few numbers for each. `figures` pairs those up, with `errors`, and
`verdict` weighs them.
"""
