// What a person has said of each photograph, how the browser keeps it, and the file decisions.csv.
//
// An entry is { name, how, time }. `how` is "typed" or "chosen" for a decision, and "placed" where the photograph was
// only moved into the group of that name. Entries are kept under the photograph's hash, so any page that shows the same
// photograph finds them, and no other does.

import { content, counted, element, gathered, images, plainName } from "content";

const PREFIX = "reidlib-decision-2-";
const MOST_STEPS = 200; // that Undo remembers over a reload
const BYTE_ORDER_MARK = "\uFEFF"; // tells Excel that the text is UTF-8
const MADE_UP = /^(new-[0-9a-f]{8}(-\d+)?|(new|group)-\d+-[0-9a-f]{6})$/; // the second is from files of format 1
// The words that the library takes for no name at all. A test holds the two lists together.
const NOBODY = new RegExp(
  "^(-1([.,]0*)?|[?_.–—-]+|[^\\p{L}\\p{N}]*(unk|unknowns?|un(identified|labell?ed|assigned|sorted|" +
    "named|sure)|no[ _-]?(id|name)|not[ _-]?known|n/a|n\\.a|<na>|null|none|missing|junk|others?|misc|tbd)" +
    "([ _-](id|individual|person|animal)s?)?[^\\p{L}\\p{N}]*)$",
  "u",
);

/** The photographs that this page takes decisions on. */
export const decidable = images.filter((image) => image.photoHash || image.featureHash);
export let isSaved = true;

const hashOf = (image) => image.photoHash || image.featureHash;
const STEPS_KEY = `${PREFIX}steps-${content.kind}-${decidable.length && hashOf(decidable[0])}`;
const entries = new Map();
/** For Undo: { said, hash of an image on the card, changes: [hash, entry before, entry after] }. */
export const steps = [];

/** The latest of what this browser has, and of what --known gave. */
export function entryOf(image) {
  const { ids, placed, time } = content.known ?? {};
  const name = ids?.[image.place] || placed?.[image.place];
  const given = name && { name, how: ids[image.place] ? "typed" : "placed", time };
  const all = [entries.get(image.photoHash), entries.get(image.featureHash), given].filter(Boolean);
  return all.reduce((latest, entry) => (entry.time > latest.time ? entry : latest), all[0]);
}

/** The name that a person has decided on for this image, or "". */
export function decided(image) {
  const entry = entryOf(image);
  return entry && entry.how !== "placed" ? entry.name : "";
}

export const isMadeUp = (name) => MADE_UP.test(name);
export const namesNobody = (name) =>
  NOBODY.test(plainName(name)) || /^(NaN|NAN|nan|NA|na|NaT|#[A-Z/0]+[!?]?)$/.test(name);

/** Every individual of the gallery, and every name on these photographs. */
export const namesInUse = () =>
  new Set([...content.individuals ?? [], ...decidable.map((i) => entryOf(i)?.name ?? "")]);

/** It comes from a photograph's hash, so that it differs from those of any other week. */
export function madeUpName(image, inUse = namesInUse()) {
  const stem = `new-${hashOf(image).slice(1, 9)}`;
  let name = stem;
  for (let number = 2; inUse.has(name); number++) name = `${stem}-${number}`;
  return name;
}

/** The other images that are one of these over again, and so share its decision. */
export function copiesOf(some) {
  const [given, hashes] = [new Set(some), new Set(some.map(hashOf))];
  return decidable.filter((image) => hashes.has(hashOf(image)) && !given.has(image));
}

/** The changes that give these images that name. */
export const naming = (some, name, how) => some.map((image) => ({ image, name, how }));

/** Make the changes, as one step that Undo takes back. */
export function change(changes, said, onCard) {
  const time = Math.max(Date.now(), (content.known?.time ?? 0) + 1);
  const step = { said, hash: onCard && hashOf(onCard), changes: [] };
  for (const { image, name, how } of changes) {
    step.changes.push([hashOf(image), entries.get(hashOf(image)) ?? null, { name, how, time }]);
  }
  steps.push(step);
  keep(step.changes.map(([hash, , after]) => [hash, after]));
  return step;
}

/** Returns the step, and an image of its card. What another tab has changed since then stays. */
export function undo() {
  const step = steps.pop();
  const untouched = step.changes.filter(([hash, , after]) => entries.get(hash)?.time === after.time);
  keep(untouched.map(([hash, before]) => [hash, before]));
  return { step, image: decidable.find((image) => hashOf(image) === step.hash) };
}

function keep(changed) {
  for (const [hash, entry] of changed) entries.set(hash, entry);
  try {
    for (const [hash, entry] of changed) {
      if (entry) localStorage.setItem(PREFIX + hash, JSON.stringify(entry));
      else localStorage.removeItem(PREFIX + hash);
    }
  } catch {
    isSaved = false; // storage is full, or switched off
  }
  try {
    sessionStorage.setItem(STEPS_KEY, JSON.stringify(steps.slice(-MOST_STEPS)));
  } catch {
    // Undo then lasts only until a reload.
  }
}

try {
  for (const hash of decidable.flatMap((image) => [image.photoHash, image.featureHash]).filter(Boolean)) {
    entries.set(hash, JSON.parse(localStorage.getItem(PREFIX + hash)));
  }
  steps.push(...JSON.parse(sessionStorage.getItem(STEPS_KEY)) ?? []);
} catch {
  isSaved = !decidable.length;
}

// The same photographs may be open in another tab.
addEventListener("storage", ({ key, newValue }) => {
  if (!key?.startsWith(PREFIX) || !entries.has(key.slice(PREFIX.length))) return;
  entries.set(key.slice(PREFIX.length), JSON.parse(newValue));
  dispatchEvent(new Event("decided-elsewhere"));
});

/** As in reidlib's other CSV files, an apostrophe keeps a spreadsheet from running text as a formula. */
function cell(value) {
  const text = String(value).replace(/^(?= *[=+\-@\t\r\n])/, "'");
  return `"${text.replaceAll('"', '""')}"`;
}

export function download() {
  const lines = decidable.filter(entryOf).map((image) => {
    const placed = decided(image) ? "" : entryOf(image).name;
    const cells = [image.file || image.row, decided(image), image.place, placed, image.photoHash, image.featureHash];
    return `${cells.map(cell).join(",")}\r\n`;
  });
  const text = `${BYTE_ORDER_MARK}image,id,row,placed,photo_hash,feature_hash\r\n${lines.join("")}`;
  element("a", { href: URL.createObjectURL(new Blob([text], { type: "text/csv" })), download: "decisions.csv" })
    .click();
}

/** An object for each line below the header. A spreadsheet may have saved it with semicolons or tabs. */
function parsed(text) {
  const separator = text.match(/[,;\t]/)?.[0] ?? ",";
  const cells = new RegExp(`(?:"((?:[^"]|"")*)"|([^${separator}\\r\\n]*))(${separator}|\\r\\n?|\\n|$)`, "g");
  const rows = [[]];
  for (const [, quoted, bare, end] of text.matchAll(cells)) {
    rows.at(-1).push((quoted?.replaceAll('""', '"') ?? bare).trim().replace(/^'(?= *[-=+@])/, ""));
    if (end !== separator) rows.push([]);
  }
  const [header = [], ...lines] = rows.filter((row) => row.some(Boolean));
  return lines.map((line) =>
    Object.fromEntries(header.map((heading, at) => [heading.toLowerCase().replace(/[^a-z]/g, ""), line[at] ?? ""]))
  );
}

/** The changes that a file of decisions asks for, and what to say. It finds photographs as `reidlib enrol` does. */
export function readFile(text) {
  const [byPhoto, byFeatures] = ["photoHash", "featureHash"].map((kind) => gathered(decidable, (image) => image[kind]));
  const byName = gathered(decidable, (image) => image.file || String(image.row));
  const spellings = new Map([...namesInUse()].map((name) => [plainName(name), name]));

  function imagesOf({ image: name, row, photohash: photo, featurehash: features }) {
    if (photo && byPhoto.has(photo)) return byPhoto.get(photo);
    if (photo || features) return (features && byFeatures.get(features) || []).filter((i) => !(photo && i.photoHash));
    const named = byName.get(name) ?? [];
    return named.length > 1 ? named.filter((image) => String(image.place) === row) : named;
  }

  function spelt(name) {
    if (!spellings.has(plainName(name))) spellings.set(plainName(name), name);
    return spellings.get(plainName(name));
  }

  const lines = parsed(text)
    .filter((line) => "image" in line && "id" in line)
    .map((line) => ({ ...line, id: namesNobody(line.id) ? "" : line.id }))
    .filter((line) => line.id || line.placed);
  if (!lines.length) return { changes: [], said: "Nothing loaded: that file has no decisions under image and id." };
  const others = lines.filter((line) => !imagesOf(line).length);
  if (others.length === lines.length || others.some((line) => byName.has(line.image))) {
    return { changes: [], said: `Nothing loaded: that file is for other photographs, such as ${others[0].image}.` };
  }
  const changes = lines
    .flatMap((line) => naming(imagesOf(line), spelt(line.id || line.placed), line.id ? "typed" : "placed"))
    .filter(({ image, name, how }) => (how === "placed" ? !entryOf(image) : decided(image) !== name));
  let said = `Loaded ${counted(lines.length - others.length, "line")}, of which ${changes.length} changed something.`;
  if (others.length) said += ` Left out, as their photographs are not here: ${others.length}.`;
  if (lines.some((line) => !line.photohash && !line.featurehash)) said += " Without hashes, it went by file names.";
  return { changes, said };
}
