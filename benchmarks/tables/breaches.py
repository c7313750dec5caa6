"""Which rows break a rule, worked out from its text with pandas, and not with vaeserve's code."""

import re

import numpy as np
import pandas as pd

NAME = r"`([^`]+)`|([^\W\d][\w.]*)"
ROUNDING = 1e-6


def broken(rules, made, real):
    """For each row of `made`, whether it breaks any. Dates must be numbers of seconds."""
    return np.any([np.zeros(len(made), bool), *(breaks(rule, made, real) for rule in rules)], 0)


def breaks(rule, made, real):
    if " -> " in rule:
        return _new_pairs(*rule.split(" -> "), made, real)
    left, sign, right = re.split(r" (==|<=|>=|<|>|in) ", rule)
    if left.startswith("blank("):
        return _value(left, made) != _value(right, made)
    if sign == "in":
        amounts = np.array(right.strip("()").split(","), float)
        return abs(_value(left, made).to_numpy()[:, None] - amounts).min(1) > ROUNDING
    over, real_over = (_value(f"({left}) - ({right})", frame) for frame in (made, real))
    if sign == "==":  # a product is rounded, in real rows too
        return over.abs() > real_over.abs().quantile(0.99) + ROUNDING
    wrong_way = over if "<" in sign else -over
    return wrong_way > (ROUNDING if "=" in sign else -ROUNDING)


def _new_pairs(given, outcome, made, real):
    """A value must come with the outcome that it most often has in real rows."""
    usual = _value(outcome, real).groupby(_value(given, real)).agg(lambda own: own.mode().max())
    expected, actual = _value(given, made).map(usual), _value(outcome, made)
    return expected.notna() & actual.notna() & (expected != actual)


def _value(text, frame):
    if blank := re.fullmatch(r"blank\((.*)\)", text):
        return _value(blank[1], frame).isna()
    if text.strip("`") in frame:
        return frame[text.strip("`")]
    columns = {f"c{place}": frame[name] for place, name in enumerate(frame)}
    formula = re.sub(NAME, lambda name: f"c{frame.columns.get_loc(name[1] or name[2])}", text)
    return pd.eval(formula, resolvers=[columns])
