// A map of `surprise` over a picture. The model's kinds/picture/maps.py draws it in the same way.

import { clamp, element } from "./dom.js";

const FAINT = [255, 214, 0];
const FULL = [235, 0, 70];
const OPACITY = 0.6;

/** `map` is a list of rows. It is clear up to `clear`, and has its full colour from `full`. */
export function overlaid(picture, map, [clear, full], ariaLabel) {
  const layer = new OffscreenCanvas(map[0].length, map.length);
  const image = new ImageData(layer.width, layer.height);
  map.flat().forEach((surprise, place) => {
    const heat = clamp((surprise - clear) / (full - clear), 0, 1);
    const colour = FAINT.map((faint, channel) => faint + heat * (FULL[channel] - faint));
    image.data.set([...colour, 255 * OPACITY * Math.min(2 * heat, 1)], 4 * place);
  });
  layer.getContext("2d").putImageData(image, 0, 0);
  const canvas = copyOf(picture, ariaLabel);
  canvas.getContext("2d").drawImage(layer, 0, 0, canvas.width, canvas.height);
  return canvas;
}

export function copyOf(picture, ariaLabel) {
  const { width, height } = picture;
  const canvas = element("canvas", { width, height, role: "img", ariaLabel });
  canvas.classList.toggle("photo", Math.max(width, height) > 128);
  canvas.getContext("2d").drawImage(picture, 0, 0);
  return canvas;
}
