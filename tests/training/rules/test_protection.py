"""A stored rule holds nothing that fewer rows share than `--protect` asks for."""

import numpy as np
import pyarrow as pa

from vaeserve._api.training import read_for_training
from vaeserve_training.fields.choosing import decide, table_of
from vaeserve_training.rules.rulebook import Rulebook


def rules_of(columns, **options):
    settings, table = read_for_training(pa.table(columns), options)
    fields = table_of(decide(table, settings), settings)["columns"]
    return {rule.form: rule for rule in Rulebook.of(table, fields, settings).rules}, fields


def test_the_pool_of_rare_labels_fixes_nothing_unless_its_rows_agree():
    zones = np.r_[np.arange(600) % 6, 6 + np.arange(60) // 2]
    for dissenters, has_pool_key in ((0, True), (2, False)):
        south = np.where(zones < 6, zones % 2, zones < 6 + dissenters / 2)
        columns = {"zone": [f"zone {own}" for own in zones], "area": np.where(south, "s", "n")}
        columns["size"] = np.random.default_rng(0).normal(size=len(zones))
        rules, [zone, *_] = rules_of(columns, rule=["zone -> area"], find_rules=False)
        assert rules["dependency"].keys == (*range(6), *[zone.pool] * has_pool_key)
        assert rules["dependency"].exceptions == 0


def test_without_protection_a_mapping_has_every_rare_label():
    zones = np.r_[np.arange(600) % 6, 6 + np.arange(30)]
    columns = {"zone": [f"zone {own}" for own in zones], "area": np.where(zones % 2, "s", "n")}
    rules, _ = rules_of(columns, rule=["zone -> area"], find_rules=False, protect=1)
    assert len(rules["dependency"].keys) == 36


def test_a_found_list_of_amounts_leaves_out_those_of_too_few_rows():
    random = np.random.default_rng(0)
    fare, tip = random.uniform(5, 50, (2, 3000)).round(2)
    fee = np.r_[[7.25] * 6, random.choice([0, 0.5, 3], 2994)]
    columns = {"fare": fare, "tip": tip, "total": (fare + tip + fee).round(2)}
    assert rules_of(columns)[0]["one of"].amounts == (0, 0.5, 3, 7.25)
    assert rules_of(columns, protect=10)[0]["one of"].amounts == (0, 0.5, 3)
