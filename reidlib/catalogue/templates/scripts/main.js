// Starts the page, and draws it again whenever the address or a decision changes.
//
// The module "kind" is rank-lists.js, answers.js or groups.js. Each gives its `cards()`, the `noun` for one, and
// its `sorts` and `filters`.

import { view } from "address";
import { images } from "content";
import { decide, decided, isSaved, steps, undo } from "decisions";
import { byId, counted, distinct, document, Image, Option } from "dom";
import { download } from "download";
import { onKey } from "keys";
import * as kind from "kind";
import { cardsInSight, drawList, offerChoices } from "list";
import { drawViewer } from "viewer";

const [NARROWEST, WIDEST] = [0.5, 1.5]; // a tile's width, in heights
const SQUARISH = 0.75;
const SAMPLE = 9;
let cards;
let listed;

function drawView() {
  // Opening a photograph leaves the list as it is, with its focus and its place on the screen.
  const listing = JSON.stringify({ ...view, card: undefined, photo: undefined });
  drawViewer(cards);
  if (listing === listed) return;
  listed = listing;
  byId("overview").replaceChildren(kind.overview?.() ?? "");
  drawList(cards);
}

function drawAll() {
  cards = kind.cards();
  listed = undefined;
  const identities = distinct([...images.map((image) => image.id), ...images.map(decided)]);
  byId("identities").replaceChildren(...identities.map((id) => new Option(id)));
  offerChoices(cards);
  drawView();
  if (!byId("undo")) return;
  byId("undo").disabled = !steps.length;
  byId("download").disabled = !images.some(decided);
  byId("unsaved").hidden = isSaved;
}

function explainMissingPhotographs() {
  const missing = images.filter((image) => !image.picture && !image.link);
  if (!missing.length) return;
  const some = `No photograph for ${counted(missing.length, "image")}, such as ${missing[0].name}: the file is ` +
    "missing or unreadable, or two images have its name. A labelled tile stands in.";
  const all = "No photographs were found, so labelled tiles stand in. To see them, give the features their file " +
    "names, and pass --images with the folder.";
  byId("missing").textContent = missing.length < images.length ? some : all;
  byId("missing").hidden = false;
}

function shapeOf(image) {
  return new Promise((resolve) => {
    const probe = new Image();
    probe.onload = probe.onerror = () => resolve(probe.width / probe.height);
    probe.src = image.picture || image.link;
  });
}

/** Pedestrians are tall and cattle are wide, so tiles take the middle shape of a few photographs. */
async function shapeTiles() {
  const pictured = images.filter((image) => image.picture || image.link);
  const sample = pictured.filter((_, place) => place % Math.ceil(pictured.length / SAMPLE) === 0);
  const shapes = (await Promise.all(sample.map(shapeOf))).filter(Number.isFinite).sort((a, b) => a - b);
  const shape = Math.min(Math.max(shapes[Math.floor(shapes.length / 2)] ?? 0, NARROWEST), WIDEST);
  document.body.style.setProperty("--shape", shape);
  document.body.classList.toggle("landscape", shape >= SQUARISH);
}

if (byId("undo")) {
  byId("undo").onclick = undo;
  byId("download").onclick = download;
  byId("accept-page").onclick = () =>
    decide(...cardsInSight.filter((card) => !card.isDecided).map((card) => card.suggestion));
}
addEventListener("keydown", onKey);
addEventListener("popstate", drawView);
addEventListener("decided", drawAll);
explainMissingPhotographs();
shapeTiles();
drawAll();
