"use strict";
// Users' text reaches the page only as textContent or an attribute, never as HTML.
const byId = (id) => document.getElementById(id);
const { kind, splits, methods = [] } = content;
const [queries, gallery] = [splits[0], splits.at(-1)];
const PAGE = 25, MOST_TILES = 109;
const rows = { scores: rankLists, search: hits, groups }[kind]();
const paired = methods.length > 1;
let page = 0, shown = rows;

function rankLists() {
  const ranks = methods.map((method) => {
    let end = 0;
    return method.counts.map((count) => method.ranks.slice(end, (end += count)));
  });
  return Object.values(queries).map((query, row) => ({
    query,
    lists: methods.map((method) => method.top[row].filter((found) => found >= 0).map((found) => gallery[found])),
    right: ranks.map((ofMethod) => ofMethod[row]),
    ap: methods.map((method) => (Number.isNaN(method.ap[row]) ? null : method.ap[row])),
  }));
}

function hits() {
  return content.answers.map((answer, row) => ({
    query: queries[row],
    lists: [answer.hits.map((hit) => gallery[hit.row])],
    distances: answer.hits.map((hit) => hit.distance),
  }));
}

function groups() {
  const made = [];
  splits.flatMap(Object.values).forEach((image, row) => {
    const group = content.labels[row];
    made[group] ??= { group, lists: [[]] };
    made[group].lists[0].push(image);
  });
  return made;
}

const side = () => Number(byId("method").value || 0);
const ap = (row) => row.ap[side()] ?? NaN;
const change = (row) => ap(row) - row.ap[0];
const firstIsRight = (row, list) => row.right[list][0] === 1;
const owners = (row) => ("query" in row ? [row.query] : row.lists[0]);
const percent = (share) => `${(100 * share).toFixed(1)}%`;

const SORTS = {
  scores: {
    "AP, lowest first": ap,
    "AP, highest first": (row) => -ap(row),
    ...(paired && { "change, largest gain first": (row) => -change(row), "change, largest loss first": change }),
    "the data's order": () => 0,
  },
  search: { "the data's order": () => 0, "distance, nearest first": (row) => row.distances[0] ?? NaN },
  groups: { "size, largest first": (row) => -row.lists[0].length, "size, smallest first": (row) => row.lists[0].length },
}[kind];
const FILTERS = {
  scores: {
    "all queries": () => true,
    ...(paired && {
      rescued: (row) => !firstIsRight(row, 0) && firstIsRight(row, side()),
      broken: (row) => firstIsRight(row, 0) && !firstIsRight(row, side()),
    }),
    "wrong at rank 1": (row) => row.ap[0] !== null && !firstIsRight(row, side()),
  },
  search: { "all queries": () => true, "with hits": (row) => row.lists[0].length, "nobody known": (row) => !row.lists[0].length },
  groups: { "all groups": () => true, "two or more images": (row) => row.lists[0].length > 1, alone: (row) => row.lists[0].length === 1 },
}[kind];

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function described(image) {
  const identity = image.id === "-1" ? "" : `identity ${image.id}`;
  return [image.name, identity, image.camera && `camera ${image.camera}`].filter(Boolean).join(", ");
}

function tile(image, look, sign) {
  const label = image.id === "-1" ? image.name : image.id;
  const made = element("li", { className: `tile ${look}`, title: described(image) }, label);
  if (image.camera) made.append(element("br"), `cam ${image.camera}`);
  if (image.picture) {
    const picture = element("img", { src: image.picture, alt: `${look} ${described(image)}`.trim() });
    picture.onerror = () => picture.remove(); // which leaves the labelled tile
    made.append(picture);
  }
  if (sign) made.append(element("b", {}, sign));
  return made;
}

function list(row, which) {
  const found = row.lists[which];
  const tiles = found.slice(0, MOST_TILES).map((image, place) => {
    if (kind !== "scores") return tile(image, "", row.distances?.[place].toPrecision(3));
    return row.right[which].includes(place + 1) ? tile(image, "right", "✓") : tile(image, "wrong", "✗");
  });
  if ("query" in row) tiles.unshift(tile(row.query, "query", "?"));
  let caption = found.length > MOST_TILES ? `The first ${MOST_TILES}` : found.length ? "" : "Nobody known";
  if (kind === "scores") {
    caption = `${methods[which].label}: ${row.ap[which] === null ? "skipped, as it has no true match" : `AP ${percent(row.ap[which])}`}`;
  }
  return element("div", {}, element("p", {}, caption), element("ol", { className: "list" }, ...tiles));
}

function article(row) {
  const heading = "query" in row ? described(row.query) : `Group ${row.group}, of ${row.lists[0].length}`;
  const lists = (paired ? [0, side()] : [0]).map((which) => list(row, which));
  return element("article", {}, element("h2", {}, heading), element("div", { className: "sides" }, ...lists));
}

function turn(pages) {
  const last = Math.max(Math.ceil(shown.length / PAGE) - 1, 0);
  page = Math.min(Math.max(page + pages, 0), last);
  byId("rows").replaceChildren(...shown.slice(page * PAGE, (page + 1) * PAGE).map(article));
  byId("status").textContent = `${shown.length} of ${rows.length} ${kind === "groups" ? "groups" : "queries"}; page ${page + 1} of ${last + 1}`;
}

function choose() {
  const [camera, wanted] = [byId("camera").value, byId("identity").value.trim()];
  const isIdentity = rows.some((row) => owners(row).some((image) => image.id === wanted));
  const fits = (image) =>
    (!camera || image.camera === camera) && (isIdentity ? image.id === wanted : image.name.includes(wanted));
  const [filter, sort] = [FILTERS[byId("show").value], SORTS[byId("sort").value]];
  const key = (row) => (Number.isNaN(sort(row)) ? Number.MAX_VALUE : sort(row));
  shown = rows.filter((row) => filter(row) && owners(row).some(fits)).sort((a, b) => key(a) - key(b));
  turn(-Infinity);
}

function offer(id, choices) {
  byId(id).append(...choices.map(([text, value]) => new Option(text, value ?? text)));
  byId(id).parentElement.hidden = choices.length < 2;
}

const cameras = [...new Set(rows.flatMap(owners).map((image) => image.camera))].filter(Boolean);
cameras.sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
offer("method", methods.map((method, number) => [method.label, number]).slice(1));
offer("sort", Object.keys(SORTS).map((text) => [text]));
offer("show", Object.keys(FILTERS).map((text) => [text]));
offer("camera", [["any", ""], ...cameras.map((camera) => [camera])]);
Object.assign(document.forms[0], { oninput: choose, onchange: choose, onsubmit: () => false });
byId("previous").onclick = () => turn(-1);
byId("next").onclick = () => turn(1);
document.onkeydown = (event) => {
  const pages = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (pages && !event.altKey && !event.metaKey && !event.target.closest("form")) turn(pages);
};
choose();
