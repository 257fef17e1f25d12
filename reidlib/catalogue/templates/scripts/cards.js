// Drawing a card (one query, visit, newcomer or group) in the list, and in the large view.
//
// A card is { images, ids, isDecided, details }. The list is filtered by its `images` and `ids`. Only for the cards on
// the page is `details()` asked for { title, verdict, reference, strips, actions }.
// A strip is { caption, tiles, action, wide }, and a tile is { image, look, sign, facts, action }.
// An action is { id, text, pressed, plan }. Without a text, it has a key but no button. For `plan`, see acts.js.
// Buttons hold only the `id`, which is looked up when they are pressed, so that none acts on what used to be there.

import { addressWith, byId, content, counted, description, document, element, view } from "content";

export const MOST_TILES = 100; // of a strip, until all are asked for

/** A card's name in the address: the place of its first image. That of any other of its images finds it too. */
export const keyOf = (card) => String(card.images[0].place);

function button({ id, text, pressed }) {
  const made = element("button", { type: "button", dataset: { act: id } }, text);
  if (pressed !== undefined) made.setAttribute("aria-pressed", pressed);
  return made;
}

/** Tries each source in turn. With none left, what lies under the picture shows. */
function picture(image, sources) {
  const [first, ...others] = sources.filter(Boolean);
  if (!first) return null;
  const made = element("img", { loading: "lazy", src: first, alt: `Photograph: ${description(image)}` });
  made.onerror = () => {
    if (others.length) {
      made.src = others.shift();
    } else {
      made.remove();
      byId("moved").hidden = false;
    }
  };
  return made;
}

function drawTile({ image, look = "", sign, facts, action }, address) {
  const title = [description(image), facts].filter(Boolean).join(". ");
  const label = element("span", {}, image.id || image.name, image.camera && `\ncam ${image.camera}`);
  const photo = element("button", { className: "photo", title, ariaLabel: title }, label);
  photo.append(picture(image, [image.picture || image.link]) ?? "");
  const parts = [photo, sign && element("b", {}, sign), action && button(action)];
  return element("li", { className: `tile ${look}`, dataset: { photo: address } }, ...parts);
}

function drawStrip(strip, number, showsAll) {
  const tiles = showsAll ? strip.tiles : strip.tiles.slice(0, MOST_TILES);
  return element(
    "div",
    { className: strip.wide ? "strip wide" : "strip" },
    element("p", {}, strip.caption),
    element("ol", { className: "list" }, ...tiles.map((tile, place) => drawTile(tile, `${number}.${place}`))),
    tiles.length < strip.tiles.length &&
      button({ id: "all", text: `Show all ${counted(strip.tiles.length, "image")}` }),
    strip.action && button(strip.action),
  );
}

function drawActions(actions) {
  const input = element("input", { ariaLabel: "Name", placeholder: "Who?", size: 12, autocomplete: "off" });
  input.setAttribute("list", "identities");
  const form = element("form", { className: "naming" }, input, button({ id: "name", text: "Name" }));
  return element("div", { className: "actions" }, ...actions.filter(({ text }) => text).map(button), form);
}

export function drawCard(card, showsAll) {
  const { title, verdict, strips, actions } = card.details();
  const link = element("a", { href: addressWith({ card: keyOf(card), photo: "" }) }, title);
  return element(
    "article",
    { tabIndex: -1, className: card.isDecided ? "decided" : "" },
    element("h2", {}, link),
    verdict && element("p", { className: "verdict" }, verdict),
    actions && drawActions(actions),
    element("div", { className: "strips" }, ...strips.map((strip, number) => drawStrip(strip, number, showsAll))),
  );
}

/** All the tiles of a card, each with the `address` by which the view names it: STRIP.PLACE. */
export function tilesOf({ strips }) {
  return strips.flatMap((strip, number) =>
    strip.tiles.map((tile, place) => ({ action: strip.action, ...tile, address: `${number}.${place}` }))
  );
}

/** The tile that the large view opens on: the first that has something to be compared with. */
export function firstTile(card) {
  const tiles = tilesOf(card.details());
  return tiles.find((tile) => tile.look !== "query") ?? tiles[0];
}

function figure({ image, facts }) {
  const absent = element("span", {}, "No photograph");
  return element(
    "figure",
    {},
    element("div", { className: "photo" }, absent, picture(image, [image.link, image.picture])),
    element("figcaption", {}, element("strong", {}, description(image)), element("br"), facts),
  );
}

/** The photograph that the address names, large, beside its card's query. Without one, the view closes. */
export function drawViewer(card, draft) {
  const dialog = byId("viewer");
  const details = view.photo && card?.details();
  const tiles = details ? tilesOf(details) : [];
  const place = tiles.findIndex(({ address }) => address === view.photo);
  if (place < 0) return dialog.close();

  const { title, verdict, actions, reference } = details;
  const tile = tiles[place];
  byId("viewed").replaceChildren(element("strong", {}, title), verdict ? `. ${verdict}` : "");
  const compared = tile.image === reference.image ? [tile] : [reference, tile];
  byId("compared").replaceChildren(...compared.map(figure));
  if (content.kind !== "rank-lists") {
    const which = tile.action?.id.startsWith("out") && compared.length > 1 ? " (second)" : "";
    const own = tile.action ? [{ ...tile.action, text: tile.action.text + which }] : [];
    byId("viewer-actions").replaceChildren(drawActions([...actions, ...own]));
    dialog.querySelector("input").value = draft;
  }
  for (const [id, neighbour] of [["earlier", tiles[place - 1]], ["later", tiles[place + 1]]]) {
    byId(id).ariaDisabled = !neighbour; // a disabled button would lose the keyboard's focus
    byId(id).dataset.leadsTo = neighbour?.address ?? "";
  }
  if (!dialog.open) dialog.showModal();
  if (!dialog.contains(document.activeElement)) dialog.focus();
}
