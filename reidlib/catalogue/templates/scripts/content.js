// What every module needs: the content that Python wrote into the page, the address, and making elements and words.

// The browser's own, named once, so that the linter can refuse any other undeclared name.
export const { document, history, Image, Option } = globalThis;

export const content = globalThis.pageContent;

/** Every image. Where a page takes decisions, an image's `place` here is its place in the pool. */
export const images = [];
for (const split of content.splits) {
  for (const [row, image] of Object.entries(split)) {
    images.push(Object.assign(image, { row: Number(row), place: images.length, name: image.file || `row ${row}` }));
  }
}

// By row. Of one pool, they are the same.
export const queries = content.splits[0];
export const gallery = content.splits.at(-1);

export function description(image) {
  const parts = [image.name, image.id && `identity ${image.id}`, image.camera && `camera ${image.camera}`];
  return parts.filter(Boolean).join(", ");
}

// The view lives in the address, after "#", so that reload, Back and a link all agree.

const viewAt = (address) => Object.fromEntries(new URLSearchParams(address.slice(1)));

export let view = viewAt(location.hash);
addEventListener("popstate", () => {
  view = viewAt(location.hash);
  dispatchEvent(new Event("view"));
});

/** The address with some parts of the view changed. An empty value drops its part. */
export function addressWith(changes) {
  return `#${new URLSearchParams(Object.entries({ ...view, ...changes }).filter(([, value]) => value !== ""))}`;
}

/** Note a change of the view, without drawing. With `replace`, Back skips the view that is left. */
export function record(changes, { replace = false, state = history.state } = {}) {
  const address = addressWith(changes);
  if (address === addressWith({})) return;
  view = viewAt(address);
  try {
    if (replace) history.replaceState(state, "", address);
    else history.pushState(null, "", address);
  } catch {
    // Some browsers refuse this while a key is held down. The address catches up at the next change.
  }
}

/** Change the view, and draw it. */
export function go(changes, how) {
  record(changes, how);
  dispatchEvent(new Event("view"));
}

export const byId = (id) => document.getElementById(id);

/** Users' text enters the page only here, as a text node or a property, and never as HTML. */
export function element(tag, { dataset, ...properties } = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  Object.assign(made.dataset, dataset);
  made.append(...children.filter(Boolean));
  return made;
}

/** Tell the person what just happened, in the list and in the large view. */
export function say(message) {
  for (const line of document.querySelectorAll(".said")) line.textContent = line.title = message;
}

/** As Python prints it, which rounds an exact half, such as 6.25, to the even digit. */
export function inPercent(share) {
  const value = 100 * share;
  return ((4 * value) % 4 === 1 ? value - 0.01 : value).toFixed(1);
}

export const percent = (share) => `${inPercent(share)}%`;
export const rounded = (number) => String(Number(number.toPrecision(4)));
export const counted = (count, one, many = `${one}s`) => `${count.toLocaleString("en")} ${count === 1 ? one : many}`;
export const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

/** Each label once, with 2 before 10. */
export function distinct(labels) {
  return [...new Set(labels)].filter(Boolean).sort(new Intl.Collator("en", { numeric: true }).compare);
}

/** A Map from each key to the things that have it. */
export function gathered(things, keyOf) {
  const found = new Map();
  for (const thing of things) {
    const key = keyOf(thing);
    if (!found.has(key)) found.set(key, []);
    found.get(key).push(thing);
  }
  return found;
}

/** What the spellings of one name share: "ada" is "Ada", and "0040" is 40. */
export function plainName(name) {
  const text = name.normalize("NFC").trim().toLowerCase().replace(/^[\u2010-\u2014\u2212](?=\d)/, "-");
  const whole = text.match(/^([+-]?\d+)(?:[.,](?:0{0,2}|0{4,}))?$/);
  return whole ? String(BigInt(whole[1])) : text;
}
