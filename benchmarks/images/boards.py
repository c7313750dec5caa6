"""Draws made-up circuit boards, some with defects, laid out as docs/defects.md has them.

With --sheet, it then lays the maps of a model that was trained on them over a few.
"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

import vaeserve
from vaeserve_model.kinds.picture.maps import overlaid

WIDTH, HEIGHT = 480, 320
GREEN, TRACK, GOLD, TIN = (18, 92, 60), (48, 140, 88), (205, 170, 90), (190, 195, 200)
RESISTORS = [(x, y) for x in (310, 360, 410) for y in (90, 130, 170)]
DEFECTS = ("scratch", "solder", "missing")


def board(random: np.random.Generator, defect: str = "") -> tuple[Image.Image, Image.Image]:
    """A photograph of one, a little askew and unevenly lit, and the mask of its defect."""
    picture, mask = Image.new("RGB", (WIDTH, HEIGHT), (60, 62, 68)), Image.new("L", (WIDTH, HEIGHT))
    pen, marker = ImageDraw.Draw(picture), ImageDraw.Draw(mask)
    _draw_parts(pen, random)
    x, y = random.integers((70, 70), (400, 230)).tolist()
    if defect == "scratch":
        line = [x, y, x + int(random.integers(30, 60)), y + int(random.integers(-40, 40))]
        pen.line(line, (200, 150, 110), 3)
        marker.line(line, 255, 5)
    elif defect == "solder":
        for own, colour in ((pen, TIN), (marker, 255)):
            own.ellipse([x - 11, y - 8, x + 11, y + 8], colour)
    elif defect == "missing":
        x, y = RESISTORS[random.integers(len(RESISTORS))]
        for own, colour in ((pen, GREEN), (marker, 255)):
            own.rectangle([x - 10, y - 9, x + 10, y + 9], colour)
    pose = {"angle": random.normal(0, 1), "translate": random.normal(0, 3, 2).tolist()}
    picture = picture.rotate(**pose, resample=Image.Resampling.BICUBIC, fillcolor=(60, 62, 68))
    light = np.linspace(*random.uniform(0.85, 1.15, 2), WIDTH)[:, None]
    pixels = np.asarray(picture.filter(ImageFilter.GaussianBlur(0.7))) * light
    pixels += random.normal(0, 3, pixels.shape)
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8)), mask.rotate(**pose)


def _draw_parts(pen: ImageDraw.ImageDraw, random: np.random.Generator) -> None:
    pen.rounded_rectangle([24, 24, WIDTH - 24, HEIGHT - 24], 14, GREEN)
    for x in (46, WIDTH - 46):
        for y in (46, HEIGHT - 46):
            pen.ellipse([x - 10, y - 10, x + 10, y + 10], (60, 62, 68), GOLD, 4)
    for pin in range(8):
        x, y = 118 + 12 * pin, 98 + 12 * pin
        pen.line([x, 200, x, 232 - 3 * pin, x + 30 + 8 * pin, 250, x + 30 + 8 * pin, 270], TRACK, 3)
        pen.rectangle([x + 24 + 8 * pin, 266, x + 36 + 8 * pin, 296], GOLD)
        pen.line([220, y, 250, y, 275, 90 + 40 * (pin // 3), 410, 90 + 40 * (pin // 3)], TRACK, 3)
        pen.rectangle([x - 3, 76, x + 3, 204], TIN)
        pen.rectangle([96, y - 3, 224, y + 3], TIN)
    pen.rectangle([108, 88, 212, 192], (28, 28, 32))
    pen.ellipse([116, 96, 124, 104], (80, 80, 86))
    for place in RESISTORS:
        x, y = place + random.normal(0, 0.7, 2)
        pen.rectangle([x - 17, y - 7, x + 17, y + 7], TIN)
        pen.rectangle([x - 9, y - 7, x + 9, y + 7], (120, 82, 50))


def write(folder: Path, training: int, tested: int) -> None:
    """`tested` boards have each defect, and three times as many have none."""
    random = np.random.default_rng(0)
    counts = {"train": training, "test/good": 3 * tested} | {f"test/{d}": tested for d in DEFECTS}
    for name, count in counts.items():
        defect = name.removeprefix("test/")
        (folder / name).mkdir(parents=True, exist_ok=True)
        for number in range(count):
            picture, mask = board(random, defect)
            picture.save(folder / name / f"{number:03}.jpg", quality=90)
            if defect in DEFECTS:
                (folder / "masks" / defect).mkdir(parents=True, exist_ok=True)
                mask.save(folder / "masks" / defect / f"{number:03}.png")


def sheet(folder: Path, model: vaeserve.Model) -> Image.Image:
    """The first board of each kind, with its map below it."""
    files = [folder / "test" / kind / "000.jpg" for kind in ("good", *DEFECTS)]
    scores, scale = model.elbo(files, explain=True), model.describe()["surprise_scale"]
    whole = Image.new("RGB", (len(files) * (WIDTH + 8) - 8, 2 * HEIGHT + 8), "white")
    for place, file in enumerate(files):
        picture, left = Image.open(file), place * (WIDTH + 8)
        whole.paste(picture, (left, 0))
        whole.paste(
            overlaid(np.asarray(picture), scores.surprise[place], scale), (left, HEIGHT + 8)
        )
        print(file, "p_value", scores.p_value[place])
    return whole.reduce(2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--training", type=int, default=200, help="good boards")
    parser.add_argument("--tested", type=int, default=10, help="boards with each defect")
    parser.add_argument("--sheet", nargs=2, metavar=("MODEL", "PICTURE"))
    options = parser.parse_args()
    write(options.folder, options.training, options.tested)
    if options.sheet:
        sheet(options.folder, vaeserve.load(options.sheet[0])).save(options.sheet[1], quality=90)


if __name__ == "__main__":
    main()
