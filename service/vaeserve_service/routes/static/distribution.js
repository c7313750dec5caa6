// The held-out scores as a histogram, with one score marked.

import { clamp, element, fixed } from "./dom.js";

/** The share of rows below `score`, by straight lines between evenly spaced quantiles. */
function shareBelow(quantiles, score) {
  const above = quantiles.findIndex((quantile) => quantile > score);
  if (above <= 0) return above === 0 ? 0 : 1;
  const [low, high] = quantiles.slice(above - 1);
  return (above - 1 + (score - low) / (high - low)) / (quantiles.length - 1);
}

/** By `anomaly_score`, or for a bundle that has none, by the ELBO, of which less is more unusual. */
export function distribution(model, scored, noun) {
  const byElbo = scored.anomaly_score === undefined;
  const quantiles = byElbo
    ? model.held_out_quantiles.map((elbo) => -elbo).reverse()
    : model.anomaly_quantiles;
  if (!quantiles.length) return "";
  const score = byElbo ? -scored.elbo : scored.anomaly_score;
  const name = byElbo ? "Minus the ELBO" : "Anomaly score";

  const count = clamp(Math.round(3 * Math.sqrt(model.held_out.rows)), 12, 28);
  // Neither the score nor a held-out outlier may squeeze the bulk into one bar.
  const [least, bulk] = [quantiles[0], quantiles[95]];
  const span = bulk - least || 1;
  const low = clamp(score, least - span, least) - span / 12;
  const high = Math.min(Math.max(score, quantiles[99]), bulk + span) + span / 12;
  const edge = (bar) => low + ((high - low) * bar) / count;
  const shares = Array.from(
    { length: count },
    (_, bar) => shareBelow(quantiles, edge(bar + 1)) - shareBelow(quantiles, edge(bar)),
  );
  const bars = shares.map((share, bar) =>
    element(edge(bar + 0.5) > score ? "i.beyond" : "i", {
      style: { "--share": share / Math.max(...shares) },
    }),
  );
  const label = `${score < low ? "← " : ""}${fixed(score, 1)}${score > high ? " →" : ""}`;
  const place = clamp((score - low) / (high - low), 0, 1);
  const marker = element("div.marker", { style: { "--place": place } }, element("span", {}, label));
  const ariaLabel = `${name}: ${fixed(score, 1)}, against a held-out median of ${fixed(quantiles[50], 1)}`;
  const axis = [fixed(low, 1), `${name} of held-out ${noun}s`, fixed(high, 1)];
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
