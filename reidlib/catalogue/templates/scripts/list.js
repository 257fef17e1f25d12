// The controls, and the page of cards that they select.

import { go, view } from "address";
import { drawCard } from "cards";
import { byId, counted, distinct, document, Option } from "dom";
import * as kind from "kind";

const PAGE = 25;
const form = byId("controls");
const controls = form.elements;
export let cardsInSight = [];

/** The address names a choice by its key. The first is the default. */
const chosen = (choices, key) => choices.find((choice) => choice.key === key) ?? choices[0];

function selected(cards) {
  const { sort, show, camera, identity = "", file = "" } = view;
  const fits = (image) =>
    (!camera || image.camera === camera) && image.name.toLowerCase().includes(file.trim().toLowerCase());
  const { keeps } = chosen(kind.filters, show);
  const { by } = chosen(kind.sorts, sort);
  const order = (card) => (Number.isNaN(by(card)) ? Number.MAX_VALUE : by(card));
  return cards
    .filter((card) => keeps(card) && card.images.some(fits))
    .filter((card) => !identity.trim() || card.ids.includes(identity.trim()))
    .sort((a, b) => order(a) - order(b));
}

function offer(name, choices) {
  controls[name].replaceChildren(...choices.map(({ text, key }) => new Option(text, key)));
  controls[name].parentElement.hidden = choices.length < 2;
}

export function offerChoices(cards) {
  const cameras = distinct(cards.flatMap((card) => card.images.map((image) => image.camera)));
  offer("method", kind.methods ?? []);
  offer("sort", kind.sorts);
  offer("show", kind.filters);
  offer("camera", [{ key: "", text: "any" }, ...cameras.map((camera) => ({ key: camera, text: camera }))]);
}

function setControls() {
  for (const control of controls) {
    control.value = view[control.name] ?? "";
    if (control.selectedIndex < 0) control.selectedIndex = 0;
  }
}

function leadTo(id, page, pages) {
  byId(id).disabled = page < 1 || page > pages;
  byId(id).onclick = () => {
    go({ page, all: "" });
    byId("cards").firstChild.focus({ preventScroll: true });
    byId("cards").scrollIntoView();
  };
}

/** Drawing replaces every card, so the keyboard's focus goes to the same card, or to the one in its place. */
function drawKeepingFocus(cards) {
  const focused = document.activeElement.closest("article");
  const place = [...byId("cards").children].indexOf(focused);
  const drawn = cards.map(drawCard);
  byId("cards").replaceChildren(...drawn);
  if (!focused) return;
  const same = drawn.find((article) => article.dataset.card === focused.dataset.card);
  (same ?? drawn[place] ?? drawn.at(-1))?.focus({ preventScroll: true });
}

export function drawList(cards) {
  const shown = selected(kind.narrowed?.(cards) ?? cards);
  const pages = Math.max(Math.ceil(shown.length / PAGE), 1);
  const page = Math.min(Math.max(parseInt(view.page) || 1, 1), pages);
  cardsInSight = shown.slice((page - 1) * PAGE, page * PAGE);
  setControls();
  drawKeepingFocus(cardsInSight);
  leadTo("previous", page - 1, pages);
  leadTo("next", page + 1, pages);
  const parts = [`${shown.length.toLocaleString("en")} of ${counted(cards.length, ...kind.noun)}`];
  parts.push(`page ${page} of ${pages}`);
  if (byId("undo")) parts.push(`${cards.filter((card) => card.isDecided).length.toLocaleString("en")} decided`);
  byId("status").textContent = parts.join("; ");
}

function follow({ target }) {
  if (target.value === (view[target.name] ?? "")) return;
  const stillTyping = target.type === "search" && target.name in view;
  go({ [target.name]: target.value, page: "" }, { replace: stillTyping });
}

form.oninput = follow;
form.onchange = follow;
form.onsubmit = (event) => event.preventDefault();
