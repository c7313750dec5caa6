"""One verdict on a batch of rows, and an alert for each thing that is wrong in it.

`operation` does what needs the networks, for each row by itself, so that rows may be cut up and
joined freely. A `Gate` then takes the pieces in order, gives their `alerts`, and at the end has its
counts weighed into a `verdict`.
"""
