// Starts the page, and turns keys and clicks into moves (list.js) and acts (acts.js).
//
// The module "kind" is rank-lists.js, answers.js or groups.js. Each gives its `cards()`, the `noun` for one, and its
// `sorts` and `filters`.

import * as acts from "acts";
import { firstTile, keyOf, tilesOf } from "cards";
import { byId, counted, document, go, history, Image, images, say, view } from "content";
import { isSaved, steps } from "decisions";
import * as list from "list";

const [NARROWEST, WIDEST] = [0.5, 1.5]; // a tile's width, in heights
const SQUARISH = 0.75;
const SAMPLE = 9;
// A second click so near the first, in time and place, is half of a double click. Not all touch screens count those.
const DOUBLE_CLICK = { milliseconds: 400, pixels: 20 };
const isDeciding = Boolean(byId("undo"));
const viewer = byId("viewer");
let lastClick;

/** Opening adds one step to the history, and closing turns that into the list. So Back never opens it again. */
function openViewer(address) {
  go({ card: keyOf(list.current.card), photo: address }, { replace: history.state === "closed", state: null });
}
const closeViewer = () => go({ photo: "" }, { replace: true, state: "closed" });

function turnPhotograph(id) {
  if (byId(id).dataset.leadsTo) go({ photo: byId(id).dataset.leadsTo }, { replace: true });
}

/** An act may leave the card without the photograph that is open, or put another at its address. */
function keepingPhotograph(run) {
  if (!viewer.open) return run();
  const slot = list.current;
  const { image } = tilesOf(slot.card.details()).find(({ address }) => address === view.photo);
  run();
  if (list.current !== slot) return;
  const tile = tilesOf(slot.card.details()).find((one) => one.image === image) ?? firstTile(slot.card);
  go({ photo: tile.address }, { replace: true });
}

/** Of the open photograph; in the list, of the one with the focus, or else of the first that can be taken out. */
function takeOut(time) {
  const address = viewer.open ? view.photo : document.activeElement.closest("[aria-current] .tile")?.dataset.photo;
  const tiles = tilesOf(list.current.card.details()).filter((tile) => !address || tile.address === address);
  acts.act(tiles.find((tile) => tile.action?.id.startsWith("out"))?.action.id ?? "", time);
}

const nameField = () => (viewer.open ? viewer : list.current.article).querySelector("input");

const MOVES = {
  arrowleft: () => (viewer.open ? turnPhotograph("earlier") : list.turnPage(-1)),
  arrowright: () => (viewer.open ? turnPhotograph("later") : list.turnPage(1)),
  j: () => list.move(1),
  k: () => list.move(-1),
};
const ON_THE_PAGE = isDeciding ? { u: acts.undo, d: acts.download } : {};
const ON_THE_CARD = { v: () => (viewer.open ? closeViewer() : openViewer(firstTile(list.current.card).address)) };
if (isDeciding) {
  ON_THE_CARD.a = acts.acceptAndMoveOn;
  ON_THE_CARD.n = (time) => acts.act("new", time);
  ON_THE_CARD.t = () => nameField().focus();
  ON_THE_CARD.x = takeOut;
  for (const digit of "123456789") ON_THE_CARD[digit] = (time) => acts.act(digit, time);
}

function onKey(event) {
  const key = event.key?.toLowerCase();
  if (event.altKey || event.ctrlKey || event.metaKey || event.isComposing) return;
  if (event.target.matches("input, select")) {
    if (key !== "escape") return;
    if (viewer.open) viewer.focus();
    else list.moveTo(list.current);
  } else if (key === "escape" && viewer.open) {
    closeViewer();
  } else if (Object.hasOwn(MOVES, key)) {
    MOVES[key]();
  } else if (Object.hasOwn(ON_THE_PAGE, key)) {
    if (!event.repeat) keepingPhotograph(ON_THE_PAGE[key]);
  } else if (Object.hasOwn(ON_THE_CARD, key) && list.current) {
    if (event.repeat) return event.preventDefault();
    if (!list.isInView(list.current)) {
      list.move(0);
      if (!"tv".includes(key)) {
        return say("The marked card was out of sight, so nothing changed. This one is marked now.");
      }
    }
    if ("tv".includes(key)) ON_THE_CARD[key]();
    else keepingPhotograph(() => ON_THE_CARD[key](event.timeStamp));
  } else {
    return;
  }
  event.preventDefault();
}

function isSecondClick(event) {
  const first = lastClick;
  if (!event.detail) return false; // from the keyboard
  lastClick = event;
  if (event.detail > 1) return true;
  const isSoon = first && event.timeStamp - first.timeStamp < DOUBLE_CLICK.milliseconds;
  return isSoon && Math.hypot(event.clientX - first.clientX, event.clientY - first.clientY) < DOUBLE_CLICK.pixels;
}

const BUTTONS = {
  previous: () => list.turnPage(-1),
  next: () => list.turnPage(1),
  earlier: () => turnPhotograph("earlier"),
  later: () => turnPhotograph("later"),
  close: closeViewer,
  undo: acts.undo,
  download: acts.download,
  load: () => byId("file-to-load").click(),
  "accept-page": acts.acceptPage,
};
const MAY_REPEAT = ["previous", "next", "earlier", "later"]; // they change no decision

function onClick(event) {
  const button = event.target.closest("button");
  const firstTarget = lastClick?.target;
  if (isSecondClick(event) && !(MAY_REPEAT.includes(button?.id) && firstTarget === button)) return;
  if (!viewer.open) list.select(list.slotAround(event.target));
  if (!button) return;
  if (button.dataset.act) keepingPhotograph(() => acts.act(button.dataset.act, event.timeStamp));
  else if (button.matches(".photo")) openViewer(button.closest(".tile").dataset.photo);
  else BUTTONS[button.id]?.();
}

function onName(event) {
  if (!event.target.matches(".naming")) return;
  event.preventDefault();
  list.select(list.slotAround(event.target));
  keepingPhotograph(() => {
    if (acts.act("name", Infinity)) (viewer.open ? viewer : list.current.article).focus({ preventScroll: true });
  });
}

function explainMissingPhotographs() {
  const missing = images.filter((image) => !image.picture && !image.link);
  if (!missing.length) return;
  const some = `No photograph for ${counted(missing.length, "image")}, such as ${missing[0].name}. ` +
    "A labelled tile stands in.";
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

addEventListener("keydown", onKey);
addEventListener("click", onClick);
addEventListener("submit", onName);
addEventListener("input", ({ target }) => {
  if (!target.closest(".naming")) return;
  list.select(list.slotAround(target));
  list.setDraft(list.current, target.value);
});
// The mouse marks a card by its click; marking it sooner would let half of a double click mark another.
addEventListener("focusin", ({ target }) => {
  if (!viewer.open && target.matches(":focus-visible") && target.tagName !== "ARTICLE") {
    list.select(list.slotAround(target));
  }
});
addEventListener("view", () => list.drawView());
addEventListener("decided-elsewhere", () => {
  list.afterAct(list.current?.card.images[0]);
  acts.drawToolbar();
  say("Another tab has changed a decision.");
});
addEventListener("beforeunload", (event) => {
  if (list.anyDraft() || (!isSaved && steps.length)) event.preventDefault();
});
viewer.onclose = () => !viewer.open && view.photo && closeViewer(); // as a phone's Back gesture closes it
if (isDeciding) {
  byId("file-to-load").onchange = async ({ target }) => {
    if (target.files.length) await acts.load(target.files[0]);
    target.value = "";
  };
}

history.scrollRestoration = "manual"; // the address says which card to show
explainMissingPhotographs();
await shapeTiles(); // first, so that no card changes its size once it is in view
list.drawView();
acts.drawToolbar();
document.body.classList.add("ready");
