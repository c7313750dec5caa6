"""Made-up data whose structure is known."""

import numpy as np
import pandas as pd


def customers(rows=1200, seed=0):
    """Every type of column, tied together by a hidden size, with gaps and columns to leave out."""
    random = np.random.default_rng(seed)
    size = random.normal(size=rows)
    noise = random.normal(size=(6, rows))
    frame = pd.DataFrame(
        {
            "customer_id": [f"C{number:06}" for number in range(rows)],
            "plan": np.array(["basic", "plus", "pro"])[np.digitize(size + 0.3 * noise[0], [0, 1])],
            "region": random.choice(["north", "south", "isles"], rows, p=[0.55, 0.42, 0.03]),
            "active": (size + noise[1] > -0.5).astype(int),
            "balance": (-300 + 900 * size + 250 * noise[2]).round(2),
            "spend": np.exp(3 + 0.9 * size + 0.3 * noise[3]).round(2),
            "age": (45 + 9 * size + 4 * noise[4]).round(),
            "visits": random.poisson(np.exp(0.5 + size)),
            "refund": (np.exp(2 + 0.5 * noise[5]) * (random.random(rows) < 0.25)).round(2),
            "version": 3.5,
        }
    )
    frame.loc[random.random(rows) < 0.05, "age"] = np.nan
    return frame


def measurements(rows=600, width=6, seed=0):
    """Correlated real columns."""
    mixing = np.random.default_rng(99).normal(size=(2, width))
    random = np.random.default_rng(seed)
    return random.normal(size=(rows, 2)) @ mixing + 0.3 * random.normal(size=(rows, width))


def blobs(count=400, height=10, width=12, colour=False, seed=0):
    """8-bit pictures of one bright spot each."""
    random = np.random.default_rng(seed)
    y, x = np.mgrid[:height, :width]
    centres = random.random((count, 2, 1, 1)) * np.array([height, width])[:, None, None]
    spots = np.exp(-((y - centres[:, 0]) ** 2 + (x - centres[:, 1]) ** 2) / 8)
    if colour:
        spots = spots[..., None] * random.uniform(0.3, 1, (count, 1, 1, 3))
    return (255 * spots).round().astype(np.uint8)


def orders(rows=3000, seed=0):
    """Columns that no bell curve holds, two dates, and gaps that go together."""
    random = np.random.default_rng(seed)
    trade = random.random(rows) < 0.3
    days = pd.bdate_range("2023-01-02", "2023-12-29")
    hours = np.where(trade, random.normal(9, 1, rows), random.normal(19, 1, rows))
    placed = days[random.integers(len(days), size=rows)] + pd.to_timedelta(
        (60 * hours).round(), "m"
    )
    frame = pd.DataFrame(
        {
            "buyer": np.where(trade, "trade", "private"),
            "terms": np.where(trade, "invoice", "card"),
            "island": np.where(random.random(rows) < 0.015, "yes", "no"),
            "placed": placed.strftime("%d/%m/%Y %H:%M"),
            "packed": (placed + pd.to_timedelta(random.integers(5, 90, rows), "m")).astype(str),
            "units": np.where(random.random(rows) < 0.5, 40, random.integers(1, 100, rows)),
            "rebate": (random.random(rows) < 0.1) * 25 * random.integers(1, 40, rows),
            "value": (10 * (1 + random.pareto(1.2, rows)) * (1 + 9 * trade)).round(2),
            "weight": random.normal(70, 10, rows).round(1).astype(np.float32),
            "rating": random.normal(3 + 2 * trade, 0.5).round(2),
            "courier": random.choice(["post", "van"], rows),
        }
    )
    frame.loc[trade & (random.random(rows) < 0.4), ["rating", "courier"]] = None
    return frame


def shipments(rows=8000, seed=0):
    """Related columns in very different units, and a long tail of rare towns."""
    numbers = measurements(rows, 5, seed) * [0.001, 1, 1, 1e5, 1e5]
    random = np.random.default_rng(seed + 1000)
    frame = pd.DataFrame(numbers, columns=["tiny", "left", "right", "huge", "vast"])
    frame["age"] = (80 * random.beta(1, 3, rows)).round(1)
    frame["town"] = [f"town {number}" for number in random.zipf(1.8, rows)]
    return frame


def sensors(days=20, seed=0, start="2024-03-01"):
    """Two pumps, read every half hour. Both follow the day, and the second runs hotter."""
    random, rows = np.random.default_rng(seed), 48 * days
    angle = 2 * np.pi * np.arange(rows).repeat(2) / 48
    slow = pd.DataFrame(random.normal(size=(rows, 2))).ewm(span=24).mean().to_numpy().ravel()
    noise = 0.1 * random.normal(size=(2, 2 * rows))
    return pd.DataFrame(
        {
            "time": pd.date_range(start, periods=rows, freq="30min").repeat(2).astype(str),
            "pump": ["east", "west"] * rows,
            "flow": (10 + np.sin(angle) + slow + noise[0]).round(2),
            "heat": (np.cos(angle) + noise[1] + [50, 53] * rows).round(2),
        }
    )


def trips(rows=300, seed=0):
    """Taxi trips, with two times and some gaps."""
    random = np.random.default_rng(seed)
    miles = random.lognormal(0.5, 0.7, rows).round(2)
    start = pd.Timestamp("2019-03-01") + pd.to_timedelta(random.integers(0, 30 * 86_400, rows), "s")
    return pd.DataFrame(
        {
            "pickup": start.astype(str),
            "dropoff": (start + pd.to_timedelta((240 * miles).round(), "s")).astype(str),
            "distance": miles,
            "fare": (2 * (3 + 2.6 * miles)).round() / 2,
            "payment": random.choice(["cash", "credit card", None], rows, p=[0.3, 0.66, 0.04]),
        }
    )
