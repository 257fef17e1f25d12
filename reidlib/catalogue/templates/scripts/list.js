// The list: which cards the controls select, where each one stands, and which is the current one.
//
// The list is sorted, filtered and cut into pages only when a control changes. Each card then gets a slot, and keeps it
// whatever is decided, so that nothing moves under the person's hand. A slot is { card, article, look, showsAll }.
// It is found through its images, as the cards themselves are made anew after each change. A slot that has lost its
// card to a merge stays, empty, for Undo to fill.

import { drawCard, drawViewer, firstTile, keyOf } from "cards";
import { byId, counted, distinct, document, go, images, Option, plainName, record, sum, view } from "content";
import * as kind from "kind";

const PAGE = 25;
const SELECTORS = ["method", "sort", "show", "camera", "identity", "file", "from", "to"];
const IN_VIEW = 100; // pixels of a card, which must show for it to be in view
const controls = byId("controls").elements;

export let cards = [];
export let current; // the slot that keys act on
let cardOf = new Map(); // by image
let slotOf = new Map();
let pages = [];
let page = [];
let listed; // the selectors that the slots were made for

export const slots = () => pages.flat().filter((slot) => slot.card);
export const slotsOnPage = () => page.filter((slot) => slot.card);
export const slotAround = (target) => page.find((slot) => slot.article?.contains(target));
const pagesWithCards = () => pages.filter((some) => some.some((slot) => slot.card));

/** The address names a choice by its key. The first is the default. */
const chosen = (choices, key) => choices.find((choice) => choice.key === key) ?? choices[0];

/** A whole identity finds only its own cards. Anything else is taken for a part of one. */
function hasIdentity(typed) {
  const wanted = plainName(typed);
  if (!wanted) return () => true;
  const isExactly = (card) => card.ids.some((id) => plainName(id) === wanted);
  return cards.some(isExactly) ? isExactly : (card) => card.ids.some((id) => plainName(id).includes(wanted));
}

function selected() {
  const { show, camera, identity = "", file = "" } = view;
  const fits = (image) =>
    (!camera || image.camera === camera) && image.name.toLowerCase().includes(file.trim().toLowerCase());
  return cards
    .filter((card) => !card.isLeftOut && card.images.some(fits))
    .filter(chosen(kind.filters, show).keeps)
    .filter(hasIdentity(identity));
}

function makeCards() {
  cards = kind.cards();
  cardOf = new Map(cards.flatMap((card) => card.images.map((image) => [image, card])));
}

// A name that is typed but not entered outlasts the slots, under one of its card's images.
const drafts = new Map();
export const draftOf = (slot) => slot.card.images.map((image) => drafts.get(image)).find(Boolean) ?? "";
export const anyDraft = () => [...drafts.values()].find(Boolean);
export function setDraft(slot, text, under = slot.card.images[0]) {
  for (const image of slot.card.images) drafts.delete(image);
  drafts.set(under, text);
}

function makeSlots() {
  const { by } = chosen(kind.sorts, view.sort);
  const orders = new Map(selected().map((card) => [card, Number.isNaN(by(card)) ? Number.MAX_VALUE : by(card)]));
  const made = [...orders.keys()].sort((a, b) => orders.get(a) - orders.get(b)).map((card) => ({ card }));
  slotOf = new Map(made.flatMap((slot) => slot.card.images.map((image) => [image, slot])));
  pages = [];
  for (let start = 0; start < made.length; start += PAGE) pages.push(made.slice(start, start + PAGE));
}

function slotAfter(slot) {
  const added = {};
  if (!pages.length) pages.push(page);
  const its = pages.find((some) => some.includes(slot)) ?? page;
  its.splice(its.indexOf(slot) + 1, 0, added);
  return added;
}

/** Each card goes to the slot of its images. One that has split off another stands right after it. */
function fillSlots(first) {
  for (const slot of pages.flat()) slot.card = undefined;
  for (const card of new Set([first, ...cards].filter(Boolean))) {
    let slot = card.images.map((image) => slotOf.get(image)).find(Boolean);
    if (slot?.card) slot = slotAfter(slot);
    if (slot) seat(card, slot);
  }
}

function seat(card, slot) {
  slot.card = card;
  for (const image of card.images) slotOf.set(image, slot);
}

/** Where each image stands now, for `afterUndo`. */
export const seating = () => ({ pages, slotOf: new Map(slotOf) });

/** After an act, the card that has this image stands in the current slot, and at the same height on the screen. */
export function afterAct(image) {
  makeCards();
  if (image) seat(cardOf.get(image), current);
  fillSlots(cardOf.get(image));
  if (!current?.card) current = slotsOnPage()[0] ?? slots()[0];
  const height = current?.article?.getBoundingClientRect().top;
  draw();
  if (height !== undefined) holdAt(height);
}

/** Scroll so that the current card's top is at that height again. At the page's ends, that takes some blank space. */
function holdAt(height) {
  const slip = () => current.article.getBoundingClientRect().top - height;
  globalThis.scrollBy(0, slip());
  if (Math.abs(slip()) < 1) return;
  const [{ style }, side] = [byId("cards"), slip() < 0 ? "marginTop" : "marginBottom"];
  style[side] = `${(parseFloat(style[side]) || 0) + Math.abs(slip())}px`;
  globalThis.scrollBy(0, slip());
}

/** Go to the card that has this image, even if the controls would leave it out. */
export function afterUndo(image, earlier) {
  makeCards();
  if (earlier?.pages === pages) slotOf = earlier.slotOf;
  const card = cardOf.get(image);
  if (card && !card.images.some((member) => slotOf.has(member))) seat(card, slotAfter(current));
  fillSlots(card);
  moveTo(card ? slotOf.get(image) : slotsOnPage()[0] ?? slots()[0], true);
}

function drawSlots() {
  for (const slot of slotsOnPage()) {
    // Only a card that has changed is drawn anew: that is quicker, and the others do not flicker.
    const shown = [slot.card.details(), slot.showsAll];
    const look = JSON.stringify(shown, (key, value) => (key === "image" ? value.place : value));
    if (look !== slot.look) Object.assign(slot, { look, article: drawCard(slot.card, slot.showsAll) });
    const input = slot.article.querySelector("input");
    if (input && input.value !== draftOf(slot)) input.value = draftOf(slot);
  }
  const articles = slotsOnPage().map((slot) => slot.article);
  for (const old of [...byId("cards").children]) if (!articles.includes(old)) old.remove();
  articles.forEach((article, place) => {
    if (byId("cards").children[place] !== article) byId("cards").insertBefore(article, byId("cards").children[place]);
  });
}

function drawStatus() {
  const size = (some) => sum(some.map((card) => card.size ?? 1));
  const shown = selected();
  const number = pagesWithCards().indexOf(page) + 1;
  const parts = [`${size(shown).toLocaleString("en")} of ${counted(size(cards), ...kind.noun)}`];
  parts[0] += kind.remark?.(shown) ?? "";
  parts.push(`page ${number || 1} of ${pagesWithCards().length || 1}`);
  if (byId("undo")) parts.push(`${size(cards.filter((card) => card.isDecided)).toLocaleString("en")} decided`);
  byId("status").textContent = parts.join("; ");
  byId("previous").ariaDisabled = number <= 1;
  byId("next").ariaDisabled = number >= pagesWithCards().length;
}

function draw() {
  if (!page.includes(current)) byId("cards").style.margin = "";
  page = pages.find((some) => some.includes(current)) ?? [];
  const hadFocus = byId("cards").contains(document.activeElement);
  for (const article of byId("cards").children) article.removeAttribute("aria-current");
  drawSlots();
  drawStatus();
  current?.article.setAttribute("aria-current", "true");
  if (view.card) record({ card: current ? keyOf(current.card) : "" }, { replace: true });
  const wasViewing = byId("viewer").open;
  drawViewer(current?.card, current && draftOf(current));
  if (byId("viewer").open) return;
  if (wasViewing || (hadFocus && !current?.article.contains(document.activeElement))) {
    current?.article.focus({ preventScroll: true });
  }
  if (wasViewing && !isInView(current)) bringIntoView();
}

function bringIntoView() {
  const { top, bottom } = current.article.getBoundingClientRect();
  const above = byId("toolbar").offsetHeight;
  if (top < above || bottom - top > globalThis.innerHeight - above) globalThis.scrollBy(0, top - above);
  else if (bottom > globalThis.innerHeight) globalThis.scrollBy(0, bottom - globalThis.innerHeight);
}

export function isInView(slot) {
  if (!slot) return false;
  if (byId("viewer").open) return slot === current;
  const { top, bottom } = slot.article.getBoundingClientRect();
  const shown = Math.min(bottom, globalThis.innerHeight) -
    Math.max(top, byId("toolbar").getBoundingClientRect().bottom);
  return shown >= Math.min(IN_VIEW, bottom - top - 1);
}

/** Make it the current slot, where it is. */
export function select(slot) {
  if (!slot) return;
  current?.article?.removeAttribute("aria-current");
  current = slot;
  slot.article?.setAttribute("aria-current", "true");
  record({ card: keyOf(slot.card) }, { replace: true });
}

/** Make it the current slot, and show it: in the large view too, if that is open. */
export function moveTo(slot, redraw = false) {
  select(slot);
  if (slot && view.photo) record({ photo: firstTile(slot.card).address }, { replace: true });
  if (redraw || view.photo || !page.includes(slot)) draw();
  if (!slot) return;
  if (!view.photo) slot.article.focus({ preventScroll: true });
  bringIntoView();
}

/** To the next card (+1) or the previous (−1). Returns whether there was one. */
export function move(step) {
  if (!isInView(current)) {
    moveTo(slotsOnPage().find(isInView) ?? current);
    return true;
  }
  const neighbour = slots()[slots().indexOf(current) + step];
  if (neighbour) moveTo(neighbour);
  return Boolean(neighbour);
}

export function turnPage(step) {
  const first = pagesWithCards()[pagesWithCards().indexOf(page) + step]?.find((slot) => slot.card);
  if (!first) return;
  record({ card: keyOf(first.card) });
  moveTo(first);
  globalThis.scrollBy(0, first.article.getBoundingClientRect().top - byId("toolbar").offsetHeight);
}

function offer(name, choices) {
  controls[name].replaceChildren(...choices.map(({ text, key }) => new Option(text, key)));
  controls[name].parentElement.hidden = choices.length < 2;
}

function drawControls() {
  if (!controls.sort.length) {
    const cameras = distinct(cards.flatMap((card) => card.images.map((image) => image.camera)));
    offer("method", kind.methods ?? []);
    offer("sort", kind.sorts);
    offer("show", kind.filters);
    offer("camera", [{ key: "", text: "any" }, ...cameras.map((camera) => ({ key: camera, text: camera }))]);
  }
  for (const control of controls) {
    if (control.value !== (view[control.name] ?? "")) control.value = view[control.name] ?? "";
    if (control.selectedIndex < 0) control.selectedIndex = 0;
  }
}

/** Draw what the address says. With `afresh`, the list is selected and sorted again, even if no control has changed. */
export function drawView(afresh = false) {
  const selectors = JSON.stringify(SELECTORS.map((name) => view[name]));
  if (afresh || selectors !== listed) {
    listed = selectors;
    makeCards();
    makeSlots();
    drawControls();
    kind.drawOverview?.();
  }
  const earlier = current;
  const named = slotOf.get(images[view.card]);
  current = named?.card ? named : slots()[0];
  if (current !== named && view.photo) record({ photo: "" }, { replace: true });
  draw();
  if (named?.card && current !== earlier) {
    if (!view.photo) current.article.focus({ preventScroll: true });
    bringIntoView();
  }
}

function follow({ target }) {
  if (target.value === (view[target.name] ?? "")) return;
  const stillTyping = target.type === "search" && target.name in view;
  go({ [target.name]: target.value, card: "" }, { replace: stillTyping });
}

byId("controls").oninput = byId("controls").onchange = follow;
byId("controls").onsubmit = (event) => event.preventDefault();
