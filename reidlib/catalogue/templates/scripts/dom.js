// Making elements. Users' text enters the page only here, as a text node or a property, and never as HTML.

// The browser's own, named once, so that the linter can refuse any other undeclared name.
export const { document, history, Image, Option } = globalThis;

export const byId = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

/** `key`, or any of several, presses it from the keyboard. If it `finishes` a card, it also moves on. */
export function button({ text, run, key, finishes, pressed }) {
  const made = element("button", { type: "button", onclick: run }, text);
  if (key) made.dataset.key = key;
  if (finishes) made.dataset.finishes = "yes";
  if (pressed !== undefined) made.setAttribute("aria-pressed", pressed);
  return made;
}

export const percent = (share) => `${(100 * share).toFixed(1)}%`;
export const rounded = (number) => String(Number(number.toPrecision(4)));
export const counted = (count, one, many = `${one}s`) => `${count.toLocaleString("en")} ${count === 1 ? one : many}`;

/** Each label once, with 2 before 10. */
export function distinct(labels) {
  return [...new Set(labels)].filter(Boolean).sort(new Intl.Collator("en", { numeric: true }).compare);
}
