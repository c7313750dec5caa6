// The held-out scores as a histogram, with one score marked.

import { clamp, element, fixed } from "./dom.js";

/** The share of rows below `score`, by straight lines between evenly spaced quantiles. */
function shareBelow(quantiles, score) {
  const above = quantiles.findIndex((quantile) => quantile > score);
  if (above <= 0) return above === 0 ? 0 : 1;
  const [low, high] = quantiles.slice(above - 1);
  return (above - 1 + (score - low) / (high - low)) / (quantiles.length - 1);
}

export function distribution({ held_out_quantiles: quantiles, held_out: { rows } }, score, noun) {
  const count = clamp(Math.round(3 * Math.sqrt(rows)), 12, 28);
  // Neither the score nor a held-out outlier may squeeze the bulk into one bar.
  const [bulk, best] = [quantiles[5], quantiles.at(-1)];
  const span = best - bulk || 1;
  const low = Math.max(Math.min(score, quantiles[1]), bulk - span) - span / 12;
  const high = clamp(score, best, best + span) + span / 12;
  const edge = (bar) => low + ((high - low) * bar) / count;
  const shares = Array.from(
    { length: count },
    (_, bar) => shareBelow(quantiles, edge(bar + 1)) - shareBelow(quantiles, edge(bar)),
  );
  const bars = shares.map((share, bar) =>
    element(edge(bar + 0.5) < score ? "i.below" : "i", {
      style: { "--share": share / Math.max(...shares) },
    }),
  );
  const label = `${score < low ? "← " : ""}${fixed(score, 1)}${score > high ? " →" : ""}`;
  const place = clamp((score - low) / (high - low), 0, 1);
  const marker = element("div.marker", { style: { "--place": place } }, element("span", {}, label));
  const ariaLabel = `A score of ${fixed(score, 1)}, against a held-out median of ${fixed(quantiles[50], 1)}`;
  const axis = [fixed(low, 1), `ELBO of held-out ${noun}s`, fixed(high, 1)];
  return element(
    "figure",
    {},
    element("div.histogram", { role: "img", ariaLabel }, bars, marker),
    element(
      "figcaption",
      {},
      axis.map((text) => element("span", {}, text)),
    ),
  );
}
