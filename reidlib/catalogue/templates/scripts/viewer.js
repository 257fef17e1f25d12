// A photograph, large and whole, beside its card's query. The address names it as card=KEY&photo=STRIP.PLACE.

import { go, view } from "address";
import { picture } from "cards";
import { description } from "content";
import { button, byId, element } from "dom";

const dialog = byId("viewer");

function figure({ image, facts }) {
  const absent = element("span", {}, "No photograph");
  return element(
    "figure",
    {},
    element("div", { className: "photo" }, absent, picture(image, [image.link, image.picture])),
    element("figcaption", {}, element("strong", {}, description(image)), element("br"), facts),
  );
}

function leadTo(id, tile) {
  byId(id).ariaDisabled = !tile; // a disabled button would lose the keyboard's focus
  byId(id).onclick = () => tile && go({ photo: tile.address }, { replace: true });
}

export function drawViewer(cards) {
  const { card, photo } = view;
  const { strips = [], reference } = cards.find(({ key }) => key === card)?.details() ?? {};
  const tiles = strips.flatMap((strip, number) =>
    strip.tiles.map((tile, place) => ({ action: strip.action, ...tile, address: `${number}.${place}` }))
  );
  const place = tiles.findIndex(({ address }) => address === photo);
  if (place < 0) return dialog.close();
  const tile = tiles[place];
  const compared = tile.image === reference.image ? [tile] : [reference, tile];
  byId("compared").replaceChildren(...compared.map(figure));
  byId("viewer-action").replaceChildren(tile.action ? button(tile.action) : "");
  leadTo("earlier", tiles[place - 1]);
  leadTo("later", tiles[place + 1]);
  if (!dialog.open) dialog.showModal();
}

const close = () => go({ card: "", photo: "" });
byId("close").onclick = close;
byId("viewer-action").onclick = close; // after the action, so that its result is seen
dialog.oncancel = close;
