// How pictures are shown and entered. A row is its pixels in [0, 1], with channels innermost.

import { clamp, element, fixed, hint } from "./dom.js";
import { dropZone } from "./drop.js";

const SAMPLE_VALUES = 300_000; // in the first draw, so that large pictures still come quickly
const FULL_HEAT = 5; // nats, at the least: an ordinary picture's map stays faint
const TYPES = { "137,80": "image/png", "255,216": "image/jpeg" }; // by first bytes; names can lie
const HEAT = [1, 0.45, 0.2];

export function imageView({ data: { shape: [height, width, channels = 1], resize } }) {
  const size = `${width} × ${height}`;
  const pixel = (row, place) => row.slice(place * channels, (place + 1) * channels);
  const colour = (row, place) => {
    const values = pixel(row, place);
    return channels < 3 ? [values[0], values[0], values[0]] : values.slice(0, 3);
  };

  function paint(colourAt, ariaLabel) {
    const canvas = element("canvas", { width, height, role: "img", ariaLabel });
    const image = new ImageData(width, height);
    image.data.fill(255);
    for (let place = 0; place < width * height; place++) {
      image.data.set(
        colourAt(place).map((value) => 255 * value),
        4 * place,
      );
    }
    canvas.getContext("2d").putImageData(image, 0, 0);
    return canvas;
  }
  const picture = (row, label) => paint((place) => colour(row, place), label);

  /** A file as the model sees it: upright, over white, scaled to cover and cropped. */
  async function subjectOf(file) {
    const bitmap = await createImageBitmap(file).catch(() => {
      throw new Error(`${file.name} is not a picture that this browser can read.`);
    });
    const canvas = new OffscreenCanvas(width, height);
    const context = canvas.getContext("2d");
    const scale = Math.max(width / bitmap.width, height / bitmap.height);
    const [across, down] = [bitmap.width * scale, bitmap.height * scale];
    Object.assign(context, { fillStyle: "white", imageSmoothingQuality: "high" });
    context.drawImage(bitmap, (width - across) / 2, (height - down) / 2, across, down);
    const drawn = context.getImageData(0, 0, width, height).data;
    const isClear = drawn.some((value, place) => place % 4 === 3 && value < 250);
    context.globalCompositeOperation = "destination-over";
    context.fillRect(0, 0, width, height);
    const { data } = context.getImageData(0, 0, width, height);
    const row = Array.from({ length: width * height }, (_, place) => {
      const [red, green, blue] = data.subarray(4 * place);
      return channels === 1 ? 0.299 * red + 0.587 * green + 0.114 * blue : [red, green, blue];
    })
      .flat()
      .map((value) => value / 255);

    // Where it can, the file goes as it is, so that the score is the one that any caller gets.
    const given = `${bitmap.width} × ${bitmap.height}`;
    const type = TYPES[new Uint8Array(await file.slice(0, 2).arrayBuffer()).join()];
    const taken = type && (given === size || resize !== "none");
    const scaling = `, scaled ${taken ? "by the service" : "in this page"} from ${given} to ${size}`;
    const note =
      `Scored ${file.name}${given === size ? "" : scaling}.` +
      (isClear ? " Its transparent parts were laid over white, as Input shows." : "");
    return { row, note, body: taken ? new Blob([file], { type }) : await canvas.convertToBlob() };
  }

  function entry(root, { score }) {
    const zone = dropZone("Choose a picture", "image/*", (file) => score(subjectOf(file)));
    root.append(hint("See how likely a picture is."), zone);
    return (row, isMean) => {
      const note = isMean
        ? "Scored a decoder's mean. It is smoother than real pictures, so it may not score like them."
        : "Scored a picture that the model drew.";
      score({ row, note, body: { x: [row] } });
    };
  }

  function drivers({ row, rebuilt, surprise, note }) {
    const nats = Array.from({ length: width * height }, (_, place) =>
      pixel(surprise, place).reduce((sum, value) => sum + value),
    );
    const full = nats.reduce((most, value) => Math.max(most, value), FULL_HEAT);
    const heat = (place) => {
      const share = Math.max(0, nats[place]) / full;
      const shade = 0.06 + 0.06 * colour(row, place).reduce((sum, value) => sum + value);
      return HEAT.map((value) => shade + share * (value - shade));
    };
    const figures = [
      picture(row, "Input"),
      picture(rebuilt, "Rebuilt"),
      paint(heat, "Surprise"),
    ].map((canvas) =>
      element("figure", {}, canvas, element("figcaption", { ariaHidden: true }, canvas.ariaLabel)),
    );
    return [
      hint(`Orange marks surprise, up to ${fixed(full, 1)} nats above a pixel's usual.`),
      element("div.triptych", {}, figures),
      element("p.hint.source", {}, note),
    ];
  }

  return {
    noun: "image",
    title: `${channels === 1 ? "Grey" : "Colour"} images, ${size}`,
    sampleCount: clamp(Math.floor(SAMPLE_VALUES / (width * height * channels)), 8, 24),
    prefersMean: true,
    shown: (row) => row.map((value) => clamp(value, 0, 1)),
    gallery: (rows, radio) => [
      element(
        "div.tiles.scroll",
        {},
        rows.map((row, index) => element("label", {}, radio(index), picture(row, null))),
      ),
    ],
    portrait: (row) => picture(row, "The decoded picture"),
    entry,
    drivers,
  };
}
