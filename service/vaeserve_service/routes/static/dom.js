// Elements and number formats. Strings become text nodes, so nothing is ever parsed as HTML.

/** `element("p.hint", {title}, ...children)`. Keys of `style` are CSS properties. */
export function element(selector, { style = {}, ...properties } = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = Object.assign(document.createElement(tag), properties);
  node.classList.add(...classes);
  for (const [name, value] of Object.entries(style)) node.style.setProperty(name, value);
  node.append(...children.flat());
  return node;
}

export const hint = (text) => element("p.hint", {}, text);

export const terms = (pairs) =>
  pairs.map(([term, value]) =>
    element("div", {}, element("dt", { title: term }, term), element("dd", {}, value)),
  );

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export const fixed = (value, digits = 0) =>
  value
    .toLocaleString("en", {
      notation: Math.abs(value) < 1e7 ? "standard" : "scientific",
      minimumFractionDigits: digits,
      maximumFractionDigits: digits,
      signDisplay: "negative",
    })
    .replace("-", "−");

export const counted = (count, noun) => `${fixed(count)} ${noun}${count === 1 ? "" : "s"}`;

export const sentence = (words) => `${words[0].toUpperCase()}${words.slice(1)}.`;
