"""What a program can see of a release. The release and every later one are asked the same."""

import csv
import dataclasses
import inspect
from pathlib import Path

import numpy as np
from prometheus_client.parser import text_string_to_metric_families
from typer.main import get_command

import vaeserve

FIXTURES = Path(__file__).parent / "fixtures"
LATENTS = [[0.0, 0.0], [0.7, -1.2]]
_SMALL = {"epochs": 40, "hidden": [8], "latent_dim": 2, "device": "cpu", "precision": "float32"}
# The data and options of each pinned bundle. Its checkpoint is of the same run, stopped early.
RUNS = {
    "format1/table": (FIXTURES / "table.csv", _SMALL | {"prior": "mixture"}),
    "format1/image": (FIXTURES / "image.npy", _SMALL | {"posterior": "full"}),
    "format2/table": (FIXTURES / "table.csv", _SMALL),
    "format2/series": (FIXTURES / "series.csv", _SMALL | {"time": "time", "window": 8}),
    "format2/image": (FIXTURES / "image.npy", _SMALL | {"prior": "mixture"}),
}


def rows_for(description):
    """A few rows, as JSON would carry them. A table's have gaps, and a stray number."""
    if description["kind"] == "image":
        return (np.load(FIXTURES / "image.npy")[:4] / 255).tolist()
    if "level" in description["columns"]:
        rows = [r | {"level": float(r["level"])} for r in _records("series.csv", 12)]
        rows[9] |= {"level": None}
        return rows
    numbers = ["stars", "active", "balance", "spend", "age", "visits", "refund"]
    texts = {"plan", "joined"} & set(description["columns"])
    rows = [
        {name: r[name] for name in texts} | {name: float(r[name] or 0) for name in numbers}
        for r in _records("table.csv", 4)
    ]
    rows[1] |= {"age": None}
    rows[2] |= {"plan": None, "balance": None}
    rows[3] |= {"visits": -2}
    return rows


def answers(model):
    """The result of every operation, from a model or a client, in plain lists."""
    description = model.describe()
    x, z = rows_for(description), LATENTS
    results = {
        "encode": model.encode(x),
        "encode refined": model.encode(x, refine=3, seed=1),
        "decode": model.decode(z, parameters=True),
        "sample": model.sample(4, seed=1, temperature=0.9),
        "sample means": model.sample(2, seed=2, mean=True),
        "elbo": model.elbo(x),
        "elbo explained": model.elbo(x, samples=8, seed=3, per_feature=True, explain=True),
        "elbo refined": model.elbo(x, refine=3),
    }
    if description["kind"] == "table":
        results["impute"] = model.impute(x, samples=64, seed=4)
    if description.get("baseline"):  # format 1 has none of these
        results["drift"] = model.drift(x).overall
        if description["kind"] == "table":
            given = {"plan": "pro"} if "plan" in x[0] else {"level": x[0]["level"]}
            results["impute by default"] = model.impute(x)
            results["impute draws"] = model.impute(x, draws=2, seed=5)
            results["sample given"] = model.sample(3, seed=6, given=given)
            results["sample gaps"] = model.sample(30, seed=7, gaps=True)
    return {name: _plain(vars(result)) for name, result in results.items()}


def python_surface():
    """Each public name's arguments or attributes, and each command's flags, with defaults."""
    from vaeserve._cli.commands import app

    surface = {}
    for name in vaeserve.__all__:
        public = getattr(vaeserve, name)
        if inspect.isfunction(public):
            surface[name] = _arguments(public)
        elif dataclasses.is_dataclass(public):
            surface[name] = _arguments(public.__init__)
        elif issubclass(public, Exception):
            surface[name] = dict.fromkeys((base.__name__ for base in public.__mro__), "a base")
        else:
            for method in ["__init__", *(m for m in dir(public) if not m.startswith("_"))]:
                surface[f"{name}.{method}"] = _arguments(getattr(public.__new__(public), method))
    surface["train's options"] = dict.fromkeys(surface["train"], "a keyword")
    for name, command in get_command(app).commands.items():
        surface[f"vaeserve {name}"] = {
            flag: "required" if option.required else "optional"
            for option in command.params
            for flag in (*option.opts, *option.secondary_opts)
        }
    return surface


def http_surface(http):
    """Each route's options, the fields of its replies, and the metrics' labels."""
    description = http.get("/model").json()
    x = rows_for(description)
    replies = {
        "/model": description,
        "/healthz": http.get("/healthz").json(),
        "/v2": http.get("/v2").json(),
        "/v2/models/elbo": http.get("/v2/models/elbo").json(),
        "/sample": http.get("/sample").json(),
        "/encode": http.post("/encode", json={"x": x}).json(),
        "/decode": http.post("/decode?parameters=true", json={"z": [[0, 0]]}).json(),
        "/elbo": http.post("/elbo?explain=true&per_feature=true", json={"x": x}).json(),
        "/impute": http.post("/impute", json={"x": x}).json(),
    }
    surface = {
        f"reply of {route}": {field: type(value).__name__ for field, value in reply.items()}
        for route, reply in replies.items()
    }
    for path, methods in http.get("/openapi.json").json()["paths"].items():
        for method, route in methods.items():
            options = route.get("parameters", [])
            surface[f"{method} {path}"] = {o["name"]: o["schema"].get("default") for o in options}
    for family in text_string_to_metric_families(http.get("/metrics").text):
        for sample in family.samples:
            surface[f"metric {sample.name}"] = dict.fromkeys(sample.labels, "a label")
    return surface


def _records(name, count):
    with (FIXTURES / name).open() as file:
        return list(csv.DictReader(file))[:count]


def _arguments(function):
    """The place of each that can be given by position, and its default."""
    return {
        name: [
            place if argument.kind is argument.POSITIONAL_OR_KEYWORD else None,
            None if argument.default is argument.empty else repr(argument.default),
        ]
        for place, (name, argument) in enumerate(inspect.signature(function).parameters.items())
    }


def _plain(value):
    if isinstance(value, dict):
        return {name: _plain(inner) for name, inner in value.items() if inner is not None}
    if isinstance(value, np.ndarray | list):
        return [_plain(inner) for inner in (value if type(value) is list else value.tolist())]
    return None if value != value else value
