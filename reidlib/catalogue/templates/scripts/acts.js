// Every way to change a decision. Keys and clicks, in the list and in the large view, all end in `act`.
//
// An action's `plan()` gives { changes, said, stays }: the changes for decisions.js, the words for what they do, and an
// image of the card that stays in the slot. A merge adds the names that it `loses`, and that it `changesOffers`.

import { MOST_TILES, tilesOf } from "cards";
import { byId, content, counted, distinct, images, Option, plainName, say } from "content";
import * as decisions from "decisions";
import * as list from "list";

const { decidable, decided, entryOf, isMadeUp } = decisions;
// Some acts put something new where they were: the next card, or other offers. The same kind of act again, sooner than
// this, is a key's bounce or a double press, as nobody has looked yet.
const TIME_TO_LOOK = 300; // milliseconds
const seatings = new WeakMap(); // of each step: where the cards stood before it
let lastReveal = {};

const kindOf = (id) => id.replace(/\d+$/, ""); // every merge is of one kind, and so is every taking out
const noteReveal = (id) => lastReveal = { kind: kindOf(id), time: performance.now() };
const isBounce = (id, time) => kindOf(id) === lastReveal.kind && time < lastReveal.time + TIME_TO_LOOK;

export function drawToolbar() {
  const names = [...images.map((image) => image.id), ...decidable.map(decided), ...content.individuals ?? []];
  byId("identities").replaceChildren(...distinct(names).map((name) => new Option(name)));
  if (!byId("undo")) return;
  byId("undo").ariaDisabled = !decisions.steps.length;
  byId("download").ariaDisabled = !decidable.some(entryOf);
  byId("unsaved").hidden = decisions.isSaved;
}

const hidesImages = (slot) => slot.card.images.length > MOST_TILES && !slot.showsAll;

/** The names that a person typed, and that these changes would replace. */
function typedNamesLostBy(changes) {
  const replacing = changes.filter(({ image, name }) => entryOf(image)?.how === "typed" && decided(image) !== name);
  return distinct(replacing.map(({ image }) => decided(image))).filter((name) => !isMadeUp(name));
}

function carryOut({ changes, said, stays }) {
  const copies = decisions.copiesOf(changes.map(({ image }) => image));
  if (copies.length) said += ` So too for ${counted(copies.length, "identical copy", "identical copies")}.`;
  if (changes.length) {
    const before = list.seating();
    seatings.set(decisions.change(changes, said, stays), before);
  }
  list.afterAct(stays);
  drawToolbar();
  say(said);
}

/** The plan for a name that was typed, or nothing if it cannot be used. */
function planToName({ images: members, details }, typed) {
  if (decisions.namesNobody(typed)) {
    return say(`“${typed}” is not a name. If you do not know who this is, leave the card undecided.`);
  }
  const elsewhere = decidable.filter((image) => !members.includes(image)).map((image) => entryOf(image)?.name ?? "");
  const alike = [...content.individuals ?? [], ...elsewhere].filter((name) => plainName(name) === plainName(typed));
  const name = alike.includes(typed) ? typed : alike[0] ?? typed;
  const question = `“${name}” exists already, and “${typed}” would be the same individual. Use “${name}”?`;
  if (name !== typed && !confirm(question)) {
    return say(`Nothing changed. For another individual, type a name that differs more from “${name}”.`);
  }
  return details().named(name, "typed");
}

/** Press the button with this `id` on the current card, at that time. Returns whether it was done. */
export function act(id, time) {
  const slot = list.current;
  if (isBounce(id, time)) return say("That came too soon after the last, and changed nothing.");
  const draft = list.draftOf(slot).trim();
  const decides = ["accept", "name"].includes(id);
  if (id === "all" || (decides && hidesImages(slot))) {
    slot.showsAll = true;
    list.afterAct(slot.card.images[0]);
    noteReveal(id);
    return say(`All ${counted(slot.card.images.length, "image")} are shown now. Nothing has changed.`);
  }
  const details = slot.card.details();
  const action = [...details.actions, ...tilesOf(details).map((tile) => tile.action)].find((one) => one?.id === id);
  const usesDraft = decides && draft;
  if (!usesDraft && !action) return say(id === "name" ? "Type a name first." : "That does nothing on this card.");
  const plan = usesDraft ? planToName(slot.card, draft) : action.plan();
  if (!plan) return false;

  // Taking a photograph out leaves the card's name, or its draft, with the rest.
  const isTakingOut = id.startsWith("out");
  const changed = new Set(plan.changes.map(({ image }) => image));
  const kept = isTakingOut ? [draft, ...slot.card.images.filter((image) => !changed.has(image)).map(decided)] : [];
  const lost = distinct([...typedNamesLostBy(plan.changes), ...plan.loses ?? [], !usesDraft && draft]);
  const names = lost.filter((name) => !kept.includes(name)).map((name) => `“${name}”`).join(" and ");
  if (names && !confirm(`${plan.said}\n\nThis drops the name ${names}. Go ahead?`)) return say("Nothing changed.");
  list.setDraft(slot, isTakingOut ? draft : "", plan.stays);
  carryOut(plan);
  if (plan.changesOffers || (isTakingOut && byId("viewer").open)) noteReveal(id);
  else lastReveal = {};
  return true;
}

/** From the keyboard, accepting a card also leaves it. */
export function acceptAndMoveOn(time) {
  if (!act("accept", time)) return;
  const said = byId("said").textContent;
  if (!list.move(1)) say(`${said} That was the last card. D downloads the decisions.`);
  noteReveal("accept");
}

export function acceptPage() {
  const rest = list.slotsOnPage().filter((slot) => !slot.card.isDecided && !hidesImages(slot) && !list.draftOf(slot));
  if (!rest.length) return say("Nothing on this page is left to accept.");
  const photographs = rest.flatMap((slot) => slot.card.images);
  const what = `${counted(rest.length, "card")} with ${counted(photographs.length, "image")}`;
  if (!confirm(`Accept what is suggested on ${what}? Do so only if you have looked at them all.`)) return;
  const plans = rest.map((slot) => slot.card.details().actions.find(({ id }) => id === "accept").plan());
  list.select(rest.at(-1));
  carryOut({ changes: plans.flatMap((plan) => plan.changes), said: `Accepted ${what}.`, stays: plans.at(-1).stays });
}

export function undo() {
  if (!decisions.steps.length) return say("There is nothing to undo.");
  const { step, image } = decisions.undo();
  if (image) list.afterUndo(image, seatings.get(step));
  else list.drawView(true);
  drawToolbar();
  say(`Undone: ${step.said}`);
}

export function download() {
  if (!decidable.some(entryOf)) return say("There is nothing to download yet.");
  const draft = list.anyDraft();
  if (draft && !confirm(`You typed “${draft}” on a card, but did not enter it. Download without it?`)) return;
  decisions.download();
  const count = decidable.filter(decided).length;
  const others = (decidable.length - count).toLocaleString("en");
  say(`Downloaded ${counted(count, "decided image")}; ${others} undecided. The next command is at the page's end.`);
}

export async function load(file) {
  const { changes, said } = decisions.readFile(await file.text());
  const clashes = changes.filter(({ image }) => decided(image));
  if (clashes.length) {
    const [{ image, name }] = clashes;
    const example = `${image.name} is “${decided(image)}” here, and “${name}” there`;
    const count = counted(clashes.length, "image");
    const question = `The file differs from this page on ${count}: ${example}. Take the file's?`;
    if (!confirm(question)) return say("Nothing loaded.");
  }
  if (changes.length) decisions.change(changes, said);
  list.drawView(true);
  drawToolbar();
  say(said);
}
