// The page of `evaluate` and of the report: each query's rank list and true matches, before and after a method.

import { go, view } from "address";
import { content, description, gallery, queries } from "content";
import { button, counted, distinct, element, percent, rounded } from "dom";

/** With each query's true matches as [gallery row, rank, distance], and the camera pairs' numbers by name. */
function unpacked({ listed: [rows, ranks, distances], ...side }) {
  const all = rows.map((row, place) => [row, ranks[place], distances[place]]);
  let end = 0;
  const matches = side.counts.map((count) => all.slice(end, end += Math.min(count, side.most)));
  const cameraPairs = side.cameraPairs.map(([from, to, mAP, top1, queries]) => ({ from, to, mAP, top1, queries }));
  return { ...side, matches, cameraPairs };
}

const [baseline, ...others] = content.methods.map(unpacked);
const isPaired = others.length > 0;

export const noun = ["query", "queries"];
export const methods = others.map(({ label }) => ({ key: label, text: label }));

const method = () => others.find(({ label }) => label === view.method) ?? others[0] ?? baseline;
const sides = () => (isPaired ? [baseline, method()] : [baseline]);
const change = ({ row }) => method().ap[row] - baseline.ap[row];
const isRight = (side, { row }) => side.matches[row][0]?.[1] === 1;

export const sorts = [
  { key: "worst", text: "AP, lowest first", by: ({ row }) => method().ap[row] },
  { key: "best", text: "AP, highest first", by: ({ row }) => -method().ap[row] },
  isPaired && { key: "gain", text: "change, largest gain first", by: (card) => -change(card) },
  isPaired && { key: "loss", text: "change, largest loss first", by: change },
  { key: "data", text: "the data's order", by: ({ row }) => row },
].filter(Boolean);

export const filters = [
  { key: "all", text: "all queries", keeps: () => true },
  isPaired && { key: "rescued", text: "rescued", keeps: (card) => !isRight(baseline, card) && isRight(method(), card) },
  isPaired && { key: "broken", text: "broken", keeps: (card) => isRight(baseline, card) && !isRight(method(), card) },
  { key: "wrong", text: "wrong at rank 1", keeps: (card) => baseline.counts[card.row] && !isRight(method(), card) },
].filter(Boolean);

/** The rank and distance of each gallery row that the page lists for this query. */
function standingsOf(side, row) {
  const first = side.top[row].map((found, place) => [found, place + 1, side.distances[row][place]]);
  return new Map([...first, ...side.matches[row]].map(([found, rank, distance]) => [found, { rank, distance }]));
}

function details(query) {
  const { row } = query;
  const reference = { image: query, look: "query", sign: "query", facts: "The query" };
  const standings = sides().map((side) => standingsOf(side, row));
  const matches = new Set(sides().flatMap((side) => side.matches[row].map(([found]) => found)));
  const rank = (found, side) => standings[side].get(found)?.rank ?? `>${baseline.top[row].length}`;

  function standing(found, side) {
    const { label, unit } = sides()[side];
    const distance = standings[side].get(found)?.distance;
    const measured = Number.isFinite(distance) ? `, at ${rounded(distance)} (${unit ?? "distance"})` : "";
    return `${label}: rank ${rank(found, side)}${measured}`;
  }

  function tile(found, sign) {
    const isMatch = matches.has(found);
    const places = sides().map((_, side) => standing(found, side));
    const facts = [isMatch ? "A true match" : "A wrong match", ...places].join(". ");
    return { image: gallery[found], look: isMatch ? "right" : "wrong", sign: sign ?? (isMatch ? "✓" : "✗"), facts };
  }

  const count = baseline.counts[row];
  const strips = sides().map((side) => ({
    caption: `${side.label}: ${count ? `AP ${percent(side.ap[row])}` : "skipped, as it has no true match"}`,
    tiles: [reference, ...side.top[row].filter((found) => found >= 0).map((found) => tile(found))],
  }));
  const listed = method().matches[row].map(([found]) => found);
  const which = listed.length < count ? `The first ${listed.length} of its ${count}` : `Its ${count}`;
  if (count) {
    strips.push({
      caption: `${which} true ${count === 1 ? "match" : "matches"}, by rank${isPaired ? " before → after" : ""}`,
      tiles: listed.map((found) => tile(found, sides().map((_, side) => rank(found, side)).join("→"))),
      wide: true,
    });
  }
  return { title: description(query), reference, strips };
}

export function cards() {
  return Object.values(queries).map((query) => ({
    key: String(query.row),
    row: query.row,
    images: [query],
    ids: [query.id],
    details: () => details(query),
  }));
}

/** The queries of the chosen camera pair: from the one camera, with a true match in the other. */
export function narrowed(all) {
  const { from, to } = view;
  if (!from) return all;
  const hasMatch = (row) => baseline.matches[row].some(([found]) => gallery[found].camera === to);
  return all.filter(({ row }) => queries[row].camera === from && hasMatch(row));
}

function pairCell(from, to) {
  const pairs = sides().map((side) => side.cameraPairs.find((pair) => pair.from === from && pair.to === to));
  if (!pairs[0]) return element("td");
  const pressed = view.from === from && view.to === to;
  const scores = (measure) => pairs.map((pair) => (100 * pair[measure]).toFixed(1)).join(" → ");
  const run = () => go(pressed ? { from: "", to: "", page: "" } : { from, to, page: "" });
  const made = button({ text: scores("mAP"), run, pressed });
  made.append(element("small", {}, `top-1 ${scores("top1")}\n${counted(pairs[0].queries, ...noun)}`));
  made.style.setProperty("--score", pairs.at(-1).mAP);
  return element("td", {}, made);
}

/** The table of camera pairs. */
export function overview() {
  const [froms, tos] = ["from", "to"].map((end) => distinct(baseline.cameraPairs.map((pair) => pair[end])));
  if (!froms.length) return "";
  const header = element("tr", {}, element("td"), ...tos.map((to) => element("th", {}, `to camera ${to}`)));
  const rows = froms.map((from) =>
    element("tr", {}, element("th", {}, `from ${from}`), ...tos.map((to) => pairCell(from, to)))
  );
  const caption = `mAP in % by camera pair${isPaired ? ", before → after" : ""}. ` +
    "Press a pair to list its queries, and again to list all.";
  return element(
    "figure",
    {},
    element("figcaption", {}, caption),
    element("div", { className: "scrolls" }, element("table", {}, header, ...rows)),
  );
}
