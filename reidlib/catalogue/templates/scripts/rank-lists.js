// The page of `evaluate` and of the report: each query's rank list and true matches, before and after a method.
//
// A side is one method's results. With a camera pair chosen, only the true matches in the pair's second camera count,
// and the others are ignored, as in `--by camera-pair`.

import { byId, content, counted, description, distinct, element, gallery, go } from "content";
import { inPercent, percent, queries, rounded, view } from "content";

/** By query row, { ap, first, count } for those with a true match. */
function byRow({ rows, ap, first, counts }) {
  return new Map(rows.map((row, at) => [row, { ap: ap[at], first: first[at], count: counts[at] }]));
}

/** With each query's true matches as { row, rank, distance }, and its scores, overall and in each camera pair. */
function unpacked({ listed: [rows, ranks, distances], whole, cameraPairs, ...side }) {
  const all = rows.map((row, at) => ({ row, rank: ranks[at], distance: distances[at] }));
  let end = 0;
  const matches = new Map(
    whole.rows.map((row, at) => [row, all.slice(end, end += Math.min(whole.counts[at], side.most))]),
  );
  return {
    ...side,
    matches,
    scores: byRow(whole),
    pairs: cameraPairs.map((pair) => ({ ...pair, scores: byRow(pair) })),
  };
}

const [baseline, ...others] = content.methods.map(unpacked);
const isPaired = others.length > 0;

export const noun = ["query", "queries"];
export const methods = others.map(({ label }) => ({ key: label, text: label }));

const method = () => others.find(({ label }) => label === view.method) ?? others[0] ?? baseline;
const sides = () => (isPaired ? [baseline, method()] : [baseline]);
const pairOf = (side, { from, to } = view) => side.pairs.find((pair) => pair.from === from && pair.to === to);

/** For each side, the query's scores under the chosen pair, if there is one. */
function scoresOf(row) {
  return sides().map((side) => (pairOf(side) ?? side).scores.get(row) ?? { ap: NaN, first: NaN, count: 0 });
}

export const sorts = [
  { key: "worst", text: "AP, lowest first", by: ({ after }) => after.ap },
  { key: "best", text: "AP, highest first", by: ({ after }) => -after.ap },
  isPaired && { key: "gain", text: "change, largest gain first", by: ({ before, after }) => before.ap - after.ap },
  isPaired && { key: "loss", text: "change, largest loss first", by: ({ before, after }) => after.ap - before.ap },
  { key: "data", text: "the data's order", by: ({ images }) => images[0].row },
].filter(Boolean);

export const filters = [
  { key: "all", text: "all queries", keeps: () => true },
  isPaired && { key: "rescued", text: "rescued", keeps: ({ before, after }) => before.first > 1 && after.first === 1 },
  isPaired && { key: "broken", text: "broken", keeps: ({ before, after }) => before.first === 1 && after.first > 1 },
  { key: "wrong", text: "wrong at rank 1", keeps: ({ after }) => after.first > 1 },
].filter(Boolean);

export function remark(shown) {
  if (pairOf(baseline)) return `, from camera ${view.from} to ${view.to}`;
  const skipped = shown.filter(({ after }) => !after.count).length;
  return skipped ? `, ${skipped.toLocaleString("en")} of them skipped` : "";
}

/** A query's `top` list and true `matches`, each as { row, rank, distance }, without those that the pair ignores. */
function listsOf(side, row) {
  const all = side.matches.get(row) ?? [];
  const ignored = pairOf(side) ? all.filter((match) => gallery[match.row].camera !== view.to) : [];
  const top = side.top[row].map((found, at) => ({ row: found, rank: at + 1, distance: side.distances[row][at] }));
  const counting = (list) =>
    list
      .filter((found) => found.row >= 0 && !ignored.some((match) => match.row === found.row))
      .map((found) => ({ ...found, rank: found.rank - ignored.filter((match) => match.rank < found.rank).length }));
  return { top: counting(top), matches: counting(all) };
}

function details(query) {
  const reference = { image: query, look: "query", sign: "query", facts: "The query" };
  const scores = scoresOf(query.row);
  const lists = sides().map((side) => listsOf(side, query.row));
  const standings = lists.map(({ top, matches }) => new Map([...top, ...matches].map((found) => [found.row, found])));
  const trueMatches = new Set(lists.flatMap(({ matches }) => matches.map(({ row }) => row)));
  const rank = (row, side) => standings[side].get(row)?.rank ?? `>${lists[side].top.length}`;

  function standing(row, side) {
    const { label, unit } = sides()[side];
    const distance = standings[side].get(row)?.distance;
    const measured = Number.isFinite(distance) ? `, at ${rounded(distance)} (${unit ?? "distance"})` : "";
    return `${label}: rank ${rank(row, side)}${measured}`;
  }

  function tile(row, sign) {
    const isMatch = trueMatches.has(row);
    const places = sides().map((_, side) => standing(row, side));
    const facts = [isMatch ? "A true match" : "A wrong match", ...places].join(". ");
    return { image: gallery[row], look: isMatch ? "right" : "wrong", sign: sign ?? (isMatch ? "✓" : "✗"), facts };
  }

  const [{ count }] = scores;
  const strips = sides().map(({ label }, side) => ({
    caption: `${label}: ${count ? `AP ${percent(scores[side].ap)}` : "skipped, as it has no true match"}`,
    tiles: [reference, ...lists[side].top.map(({ row }) => tile(row))],
  }));
  if (count) {
    const listed = lists.at(-1).matches;
    const which = listed.length < count ? `The first ${listed.length} of its ${count}` : `Its ${count}`;
    const where = pairOf(baseline) ? ` in camera ${view.to}` : "";
    const order = isPaired ? "by rank before → after" : "by rank";
    strips.push({
      caption: `${which} true ${count === 1 ? "match" : "matches"}${where}, ${order}`,
      tiles: listed.map(({ row }) => tile(row, sides().map((_, side) => rank(row, side)).join("→"))),
      wide: true,
    });
  }
  return { title: description(query), reference, strips };
}

export function cards() {
  const hasPair = Boolean(pairOf(baseline));
  return Object.values(queries).map((query) => {
    const [before, after = before] = scoresOf(query.row);
    const isLeftOut = hasPair && !after.count;
    return { images: [query], ids: [query.id], before, after, isLeftOut, details: () => details(query) };
  });
}

function pairCell(from, to, worst) {
  const pairs = sides().map((side) => pairOf(side, { from, to }));
  if (!pairs[0]) return element("td");
  const scores = (measure) => pairs.map((pair) => inPercent(pair[measure])).join(" → ");
  const isWorst = pairs.at(-1) === worst;
  const more = `top-1 ${scores("top1")}\n${counted(pairs[0].rows.length, ...noun)}${isWorst ? ", the worst" : ""}`;
  const look = { type: "button", className: isWorst ? "worst" : "", title: `From camera ${from} to camera ${to}` };
  const made = element("button", { ...look, dataset: { from, to } }, scores("mAP"), element("small", {}, more));
  made.style.setProperty("--score", pairs.at(-1).mAP);
  made.onclick = ({ detail }) => {
    const isChosen = view.from === from && view.to === to;
    if (detail <= 1) go(isChosen ? { from: "", to: "", card: "" } : { from, to, card: "" });
  };
  return element("td", {}, made);
}

function pairTable() {
  const [froms, tos] = ["from", "to"].map((end) => distinct(baseline.pairs.map((pair) => pair[end])));
  const [worst] = method().pairs.length > 1 ? method().pairs.toSorted((a, b) => a.mAP - b.mAP) : [];
  const header = element("tr", {}, element("td"), ...tos.map((to) => element("th", {}, `to camera ${to}`)));
  const rows = froms.map((from) =>
    element("tr", {}, element("th", {}, `from ${from}`), ...tos.map((to) => pairCell(from, to, worst)))
  );
  const caption = `mAP in % by camera pair${isPaired ? ", before → after" : ""}. ` +
    (worst ? `The worst is from camera ${worst.from} to ${worst.to}. ` : "") +
    "Press a pair to list its queries, and again to list all.";
  const table = element("div", { className: "scrolls" }, element("table", {}, header, ...rows));
  return element("figure", {}, element("figcaption", {}, caption), table);
}

let tabled; // the method whose table is drawn

/** The table is drawn anew only for another method, so that pressing a pair keeps its scrolling and the focus. */
export function drawOverview() {
  if (!baseline.pairs.length) return;
  if (tabled !== method()) byId("overview").replaceChildren(pairTable());
  tabled = method();
  for (const button of byId("overview").querySelectorAll("button")) {
    button.setAttribute("aria-pressed", button.dataset.from === view.from && button.dataset.to === view.to);
  }
}
