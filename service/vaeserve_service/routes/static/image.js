// How pictures are shown and entered. A row is its pixels in [0, 1], with channels innermost.

import { clamp, element, hint } from "./dom.js";
import { dropZone } from "./drop.js";
import { copyOf, overlaid } from "./overlay.js";

const SAMPLE_VALUES = 300_000; // in the first draw, so that large pictures still come quickly
const LONGEST_SHOWN = 512; // pixels
const EXAMPLES = 8;
const EXAMPLE_OPTIONS = ["mean=false", "mean=true", "mean=false&temperature=0.7"];
const TYPES = { "137,80": "image/png", "255,216": "image/jpeg" }; // by first bytes; names can lie

const withinRange = (row) => row.map((value) => clamp(value, 0, 1));

export function imageView({ data, limits, operations, surprise_scale: scale }) {
  const { shape: [height, width, channels = 1], resize } = data;
  const canDraw = operations.includes("decode");
  const size = `${width} × ${height}`;
  const pixel = (row, place) => row.slice(place * channels, (place + 1) * channels);
  const colour = (row, place) => {
    const values = pixel(row, place);
    return channels < 3 ? [values[0], values[0], values[0]] : values.slice(0, 3);
  };

  function picture(row, ariaLabel, style) {
    const canvas = element("canvas", { width, height, role: "img", ariaLabel, style });
    const image = new ImageData(width, height);
    image.data.fill(255);
    for (let place = 0; place < width * height; place++) {
      image.data.set(
        colour(row, place).map((value) => 255 * value),
        4 * place,
      );
    }
    canvas.getContext("2d").putImageData(image, 0, 0);
    return canvas;
  }

  /** What the model sees of a file: upright, over white, and for some older models cropped. */
  async function subjectOf(file) {
    const bitmap = await createImageBitmap(file).catch(() => {
      const problem = `${file.name} is not a picture that this browser can read.`;
      throw Object.assign(new Error(problem), { isOfFile: true });
    });
    const given = `${bitmap.width} × ${bitmap.height}`;
    const least = Math.min(bitmap.width / width, bitmap.height / height);
    const seen = resize === "cover" ? [least * width, least * height] : [bitmap.width, bitmap.height];
    const shrink = Math.min(1, LONGEST_SHOWN / Math.max(...seen));
    const [shown, isClear] = scaled(bitmap, seen, ...seen.map((side) => Math.ceil(side * shrink)));
    const [small] = scaled(bitmap, seen, width, height);
    bitmap.close();

    // Where it can, the file goes as it is, so that the score is the one that any caller gets.
    const type = TYPES[new Uint8Array(await file.slice(0, 2).arrayBuffer()).join()];
    const taken = type && (given === size || resize !== "none");
    const scaling = `, scaled ${taken ? "by the service" : "in this page"} from ${given} to ${size}`;
    const note =
      `Scored ${file.name}${given === size ? "" : scaling}.` +
      (isClear ? " Its transparent parts were laid over white, as Input shows." : "");
    const body = taken ? new Blob([file], { type }) : await small.convertToBlob();
    return { shown, note, body, row: canDraw ? rowOf(small) : null };
  }

  function rowOf(canvas) {
    const { data } = canvas.getContext("2d").getImageData(0, 0, width, height);
    return Array.from({ length: width * height }, (_, place) => {
      const [red, green, blue] = data.subarray(4 * place, 4 * place + 3);
      return channels === 1 ? 0.299 * red + 0.587 * green + 0.114 * blue : [red, green, blue];
    })
      .flat()
      .map((value) => value / 255);
  }

  function entry(root, { score, scoreEach }) {
    const take = (files) =>
      files.length > 1 ? scoreEach(files, subjectOf) : score(subjectOf(files[0]));
    root.append(
      hint("See how unusual a picture is, and where. You can give several at once."),
      dropZone("Choose pictures", "image/*", take, true),
    );
    return (row, isMean, note) => {
      note ??= isMean
        ? "Scored a decoder's mean. It is smoother than real pictures, so it may not score like them."
        : "Scored a picture that the model drew.";
      score({ row, shown: picture(row), note, body: { x: [row] } });
    };
  }

  /** A sample may well be unlike real pictures, so the example is the most ordinary of a few. */
  async function example(call, isOrdinary) {
    const n = Math.min(EXAMPLES, limits?.max_rows ?? Infinity);
    for (const options of EXAMPLE_OPTIONS) {
      const x = (await call(`sample?seed=0&n=${n}&${options}`)).x.map(withinRange);
      const { p_value: chances } = await call("elbo", { x });
      const best = Math.max(...chances);
      const note = `This example is the most ordinary of ${n} pictures that the model made up.`;
      if (isOrdinary(best)) return [x[chances.indexOf(best)], false, note];
    }
    return null;
  }

  /** A model of pixels gives `surprise` as a flat row, with a value for each channel. */
  function mapOf({ shown, surprise }, label) {
    const total = (place) => pixel(surprise, place).reduce((sum, value) => sum + value);
    const line = (_, down) => Array.from({ length: width }, (_, at) => total(down * width + at));
    const map = Array.isArray(surprise[0]) ? surprise : Array.from({ length: height }, line);
    return overlaid(shown, map, scale, label);
  }

  function drivers(scored) {
    const { shown, rebuilt, note } = scored;
    const stretched = { "aspect-ratio": `${shown.width} / ${shown.height}` };
    const figures = [
      copyOf(shown, "Input"),
      rebuilt && picture(rebuilt, "Rebuilt", stretched),
      mapOf(scored, "Surprise"),
    ]
      .filter(Boolean)
      .map((canvas) =>
        element("figure", {}, canvas, element("figcaption", { ariaHidden: true }, canvas.ariaLabel)),
      );
    return [
      hint("Yellow to red marks what is unusual, on one scale for all pictures."),
      element("div.side-by-side", {}, figures),
      element("p.hint.source", {}, note),
    ];
  }

  return {
    noun: "image",
    title: data.backbone
      ? `Pictures at ${size}, through ${data.backbone}`
      : `${channels === 1 ? "Grey" : "Colour"} images, ${size}`,
    sampleCount: clamp(Math.floor(SAMPLE_VALUES / (width * height * channels)), 8, 24),
    prefersMean: true,
    shown: withinRange,
    gallery: (rows, radio) => [
      element(
        "div.tiles.scroll",
        {},
        rows.map((row, index) => element("label", {}, radio(index), picture(row, null))),
      ),
    ],
    portrait: (row) => picture(row, "The decoded picture"),
    entry,
    example,
    mapOf,
    drivers,
  };
}

/** The centre of a bitmap, `seen` in size, on a white canvas; and whether any white shows through. */
function scaled(bitmap, seen, width, height) {
  const canvas = new OffscreenCanvas(width, height);
  const context = canvas.getContext("2d");
  const corner = [(bitmap.width - seen[0]) / 2, (bitmap.height - seen[1]) / 2];
  Object.assign(context, { fillStyle: "white", imageSmoothingQuality: "high" });
  context.drawImage(bitmap, ...corner, ...seen, 0, 0, width, height);
  const { data } = context.getImageData(0, 0, width, height);
  context.globalCompositeOperation = "destination-over";
  context.fillRect(0, 0, width, height);
  return [canvas, data.some((value, place) => place % 4 === 3 && value < 250)];
}
