// A map of `surprise` over a picture. The model's kinds/picture/maps.py draws it in the same way.

import { clamp, element } from "./dom.js";

const FAINT = [255, 214, 0];
const FULL = [235, 0, 70];
const OPACITY = 0.6;

/** `map` is a list of rows. It is clear up to `clear`, and has its full colour from `full`. */
export function overlaid(picture, map, [clear, full], ariaLabel) {
  const canvas = copyOf(picture, ariaLabel);
  const context = canvas.getContext("2d");
  const image = context.getImageData(0, 0, canvas.width, canvas.height);
  const lines = map.map((line) => stretched(line, canvas.width));
  for (let across = 0; across < canvas.width; across++) {
    const column = lines.map((line) => line[across]);
    stretched(column, canvas.height).forEach((surprise, down) => {
      const heat = clamp((surprise - clear) / (full - clear), 0, 1);
      const opacity = OPACITY * Math.min(2 * heat, 1);
      for (let channel = 0; heat && channel < 3; channel++) {
        const place = 4 * (down * canvas.width + across) + channel;
        image.data[place] = mixed(image.data[place], mixed(FAINT[channel], FULL[channel], heat), opacity);
      }
    });
  }
  context.putImageData(image, 0, 0);
  return canvas;
}

const mixed = (from, to, share) => from + share * (to - from);

/** Values at another length, by straight lines between their centres. */
const stretched = (values, length) =>
  new Float32Array(length).map((_, place) => {
    const at = clamp(((place + 0.5) * values.length) / length - 0.5, 0, values.length - 1);
    return mixed(values[Math.floor(at)], values[Math.ceil(at)], at % 1);
  });

export function copyOf(picture, ariaLabel) {
  const { width, height } = picture;
  const canvas = element("canvas", { width, height, role: "img", ariaLabel });
  canvas.classList.toggle("photo", Math.max(width, height) > 128);
  canvas.getContext("2d").drawImage(picture, 0, 0);
  return canvas;
}
