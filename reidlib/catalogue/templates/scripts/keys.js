// The keyboard. A key presses the button that bears it as data-key, so it does just what a click does.

import { byId, document } from "dom";

const focusedCard = () => document.activeElement.closest("article");

function firstCardInSight() {
  const top = byId("toolbar").getBoundingClientRect().bottom;
  return [...byId("cards").children].find((card) => card.getBoundingClientRect().top >= top - 1);
}

function focus(card) {
  card?.focus({ preventScroll: true });
  card?.scrollIntoView({ block: "nearest" });
}

function move(step) {
  const card = focusedCard();
  if (!card) return focus(firstCardInSight() ?? byId("cards").lastChild);
  const neighbour = step > 0 ? card.nextSibling : card.previousSibling;
  if (neighbour) return focus(neighbour);
  byId(step > 0 ? "next" : "previous").click();
}

function press(key) {
  const card = focusedCard() ?? firstCardInSight();
  const places = [document.activeElement.closest(".tile"), card, byId("toolbar")];
  const target = places.map((place) => place?.querySelector(`[data-key~="${key}"]`)).find(Boolean);
  if (!target) return;
  if (target.tagName === "INPUT") return target.focus();
  if (card?.contains(target)) focus(card);
  target.click();
  // Under "undecided" the card has gone, and the next one already has the focus.
  if (target.dataset.finishes && focusedCard()?.dataset.card === card.dataset.card) move(1);
}

function openPhotographs() {
  const card = focusedCard() ?? firstCardInSight();
  (card?.querySelector(".tile:not(.query) .photo") ?? card?.querySelector(".photo"))?.click();
}

const IN_LIST = {
  arrowleft: () => byId("previous").click(),
  arrowright: () => byId("next").click(),
  j: () => move(1),
  k: () => move(-1),
  v: openPhotographs,
};
const IN_VIEWER = {
  arrowleft: () => byId("earlier").click(),
  arrowright: () => byId("later").click(),
};

export function onKey(event) {
  const key = event.key?.toLowerCase();
  if (event.target.matches("input, select")) {
    if (key === "escape") focus(focusedCard());
    return;
  }
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  const isViewing = byId("viewer").open;
  const action = (isViewing ? IN_VIEWER : IN_LIST)[key];
  if (action) action();
  else if (!/^[a-z1-9]$/.test(key) || event.repeat) return;
  else if (isViewing) byId("viewer").querySelector(`[data-key~="${key}"]`)?.click();
  else press(key);
  event.preventDefault();
}
