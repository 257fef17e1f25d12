// Drawing a card: one query, visit or group.
//
// A card is { key, images, ids, details }. The list is filtered by its `images` and `ids`. Only for the cards in
// sight is `details()` asked for { title, verdict, strips, actions, rename }. A strip is { caption, tiles, action,
// wide }; a tile is { image, look, sign, facts, action }; an action is what `button` takes.

import { go, view } from "address";
import { description } from "content";
import { button, byId, counted, element } from "dom";

const MOST_TILES = 100; // of a strip, until all are asked for

/** Tries each source in turn. With none left, what lies under the picture shows. */
export function picture(image, sources) {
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

function drawTile({ image, look = "", sign, facts, action }, open) {
  const title = [description(image), facts].filter(Boolean).join(". ");
  const label = element("span", {}, image.id || image.name, image.camera && `\ncam ${image.camera}`);
  const photo = element("button", { className: "photo", title, ariaLabel: title, onclick: open }, label);
  photo.append(picture(image, [image.picture || image.link]) ?? "");
  return element("li", { className: `tile ${look}` }, photo, sign && element("b", {}, sign), action && button(action));
}

function drawStrip(card, strip, number) {
  const tiles = view.all === card.key ? strip.tiles : strip.tiles.slice(0, MOST_TILES);
  const drawn = tiles.map((tile, place) => drawTile(tile, () => go({ card: card.key, photo: `${number}.${place}` })));
  const showAll = { text: `Show all ${counted(strip.tiles.length, "image")}`, run: () => go({ all: card.key }) };
  return element(
    "div",
    { className: strip.wide ? "strip wide" : "strip" },
    element("p", {}, strip.caption),
    element("ol", { className: "list" }, ...drawn),
    tiles.length < strip.tiles.length && button(showAll),
    strip.action && button(strip.action),
  );
}

function nameForm(rename) {
  const input = element("input", { ariaLabel: "Name", placeholder: "Who?", size: 12, autocomplete: "off" });
  input.setAttribute("list", "identities");
  input.dataset.key = "t";
  const form = element("form", {}, input, element("button", {}, "Name"));
  form.onsubmit = (event) => {
    event.preventDefault();
    if (input.value.trim()) rename(input.value.trim());
  };
  return form;
}

export function drawCard(card) {
  const { title, verdict, strips, actions, rename } = card.details();
  const made = element(
    "article",
    { tabIndex: -1, className: card.isDecided ? "decided" : "" },
    element("h2", {}, title),
    verdict && element("p", { className: "verdict" }, verdict),
    actions && element("div", { className: "actions" }, ...actions.map(button), nameForm(rename)),
    element("div", { className: "strips" }, ...strips.map((strip, number) => drawStrip(card, strip, number))),
  );
  made.dataset.card = card.key;
  return made;
}
