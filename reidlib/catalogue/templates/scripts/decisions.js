// Every decision says that some images show one individual: { places, id }. A step, which is what Undo takes
// back, is a list of them. The browser stores the steps under a key that is this page's own.

import { content } from "content";

const STORAGE_KEY = `reidlib-decisions-1-${content.key}`;
// Made-up names carry part of the page's key, so that they differ from those of another week in the same gallery.
const TAG = content.key?.slice(0, 6);

export let steps = [];
export let isSaved = true;
let ids;

/** The identity that a person has given this image, here or through --known. */
export const decided = (image) => ids.get(image.place) ?? content.known?.[image.place] ?? "";

export const madeUpName = (word, number) => `${word}-${number}-${TAG}`;
export const isMadeUp = (id) => id.endsWith(`-${TAG}`);
export const decision = (images, id) => ({ places: images.map((image) => image.place), id });

export function decide(...decisions) {
  if (decisions.length) save([...steps, decisions]);
}

export function undo() {
  save(steps.slice(0, -1));
}

function save(changed) {
  try {
    localStorage.setItem(STORAGE_KEY, JSON.stringify(changed));
    isSaved = true;
  } catch {
    isSaved = false; // storage is full, or switched off
  }
  replay(changed);
}

function load() {
  try {
    replay(JSON.parse(localStorage.getItem(STORAGE_KEY)) ?? []);
  } catch {
    isSaved = false;
    replay([]);
  }
}

function replay(changed) {
  steps = changed;
  ids = new Map(steps.flat().flatMap(({ places, id }) => places.map((place) => [place, id])));
  dispatchEvent(new Event("decided"));
}

load();
// The same page may be open in another tab, whose decisions this one must not overwrite.
addEventListener("storage", (event) => {
  if (event.key === STORAGE_KEY) load();
});
addEventListener("beforeunload", (event) => {
  if (!isSaved && steps.length) event.preventDefault();
});
