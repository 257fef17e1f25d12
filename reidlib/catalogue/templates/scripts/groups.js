// The page of `cluster`. A group here is all the images under one name. A person gives names, and moves images.
// An image that nobody has touched goes with the rest of its cluster, which is what the command found.
//
// Taking out and merging only arrange the groups. Accepting and naming decide them.

import { content, counted, gathered, images, percent } from "content";
import { decided, entryOf, isMadeUp, madeUpName, namesInUse, naming } from "decisions";

const OFFERED = 3; // other groups beside each
const SAMPLE = 4; // images of each of those

const { labels, items, tracks, pairs } = content;
const clusterOf = (image) => labels[image.place];
const itemOf = (image) => items[image.place];
const clusters = gathered(images, clusterOf);
const imagesOfItem = gathered(images, itemOf);

/** For each item, [item, probability] of those that may show the same individual. Its own images certainly do. */
const neighbours = pairs.starts.slice(1).map((_, item) => [[item, 1]]);
neighbours.forEach((own, item) => {
  for (let at = pairs.starts[item]; at < pairs.starts[item + 1]; at++) {
    own.push([pairs.others[at], pairs.steps[at] / pairs.whole]);
    neighbours[pairs.others[at]].push([item, pairs.steps[at] / pairs.whole]);
  }
});

let groups; // by name
let sharesOfItem; // for each item, [name, how many of its images that group has]
let sumsOfItem;

/** By name, the sum of the probabilities between one image of this item and that group's images. */
function sums(item) {
  if (!sumsOfItem.has(item)) {
    const totals = new Map();
    for (const [other, probability] of neighbours[item]) {
      for (const [name, count] of sharesOfItem.get(other)) {
        totals.set(name, (totals.get(name) ?? 0) + count * probability);
      }
    }
    sumsOfItem.set(item, totals);
  }
  return sumsOfItem.get(item);
}

/** An image's mean probability with the rest of its group. */
function fit(image, name) {
  const others = groups.get(name).length - 1;
  return others ? (sums(itemOf(image)).get(name) - 1) / others : 1;
}

/** How near the group is to losing an image: by a poor fit, or to another group. */
function doubt(name) {
  let most = 0;
  for (const image of groups.get(name)) {
    most = Math.max(most, 1 - fit(image, name));
    for (const [other, total] of sums(itemOf(image))) {
      if (other !== name) most = Math.max(most, total / groups.get(other).length);
    }
  }
  return most;
}

/** The likeliest other groups, as [name, mean probability between its images and these]. */
function likeliestOthers(name) {
  const members = groups.get(name);
  const means = new Map();
  for (const [other, total] of members.flatMap((image) => [...sums(itemOf(image))])) {
    means.set(other, (means.get(other) ?? 0) + total / members.length / groups.get(other).length);
  }
  means.delete(name);
  return [...means].sort((a, b) => b[1] - a[1]).slice(0, OFFERED);
}

export const noun = ["group"];

export const sorts = [
  { key: "doubt", text: "most doubtful first", by: (card) => -doubt(card.name) },
  { key: "largest", text: "size, largest first", by: (card) => -card.images.length },
  { key: "smallest", text: "size, smallest first", by: (card) => card.images.length },
  { key: "number", text: "group number", by: (card) => clusterOf(card.images[0]) },
];

export const filters = [
  { key: "all", text: "all groups", keeps: () => true },
  { key: "undecided", text: "undecided", keeps: (card) => !card.isDecided },
  { key: "decided", text: "decided", keeps: (card) => card.isDecided },
  { key: "several", text: "two or more images", keeps: (card) => card.images.length > 1 },
  { key: "alone", text: "alone", keeps: (card) => card.images.length === 1 },
];

const largest = (lists) => [...lists].reduce((most, some) => (some.length > most.length ? some : most));
const nameOf = new Map(); // by image

/** Without a name from a person, a group is called by the number that most of its images have in the CSV. */
function label(name) {
  if (!isMadeUp(name)) return name;
  const cluster = clusterOf(largest(gathered(groups.get(name), clusterOf).values())[0]);
  const parts = gathered(clusters.get(cluster), (image) => nameOf.get(image));
  const original = madeUpName(clusters.get(cluster)[0], new Set());
  const isMainPart = name === (parts.has(original) ? original : nameOf.get(largest(parts.values())[0]));
  return isMainPart ? `Group ${cluster}` : `Out of group ${cluster}`;
}

const heading = (name) => `${label(name)}: ${counted(groups.get(name).length, "image")}`;

/** A name that a person gave outlasts a made-up one. Decided images stay so, and the others wait for Accept. */
function merge(name, other) {
  const weight = (one) => 2 * !isMadeUp(one) + groups.get(one).some(decided);
  const [kept, dropped] = weight(other) > weight(name) ? [other, name] : [name, other];
  const members = [...groups.get(name), ...groups.get(other)];
  const moving = members.filter((image) => decided(image) !== kept);
  const as = isMadeUp(kept) ? "" : ` as ${kept}`;
  return {
    changes: moving.map((image) => ({ image, name: kept, how: decided(image) ? "chosen" : "placed" })),
    said: `${label(name)} and ${label(other)}: merged${as}, with ${members.length} images.`,
    stays: members[0],
    loses: isMadeUp(dropped) ? [] : [dropped],
    changesOffers: true,
  };
}

/** With --tracks, a track leaves whole. So do a photograph's identical copies, as one decision covers them all. */
function inseparable(image, members) {
  const hash = (one) => one.photoHash || one.featureHash;
  return members.filter((other) =>
    (tracks && tracks[other.place] === tracks[image.place]) || hash(other) === hash(image)
  );
}

/** The rest are placed too: only then does the download say that these are not among them. */
function takeOut(image, name) {
  const leaving = inseparable(image, groups.get(name));
  const rest = groups.get(name).filter((other) => !leaving.includes(other));
  const apart = naming(leaving, madeUpName(image, new Set([...namesInUse(), ...groups.keys()])), "placed");
  const what = leaving.length > 1 ? `${image.name} and ${leaving.length - 1} more` : image.name;
  return {
    changes: [...naming(rest.filter((other) => !entryOf(other)), name, "placed"), ...apart],
    said: `${what}: taken out of ${label(name)}, onto the next card.`,
    stays: rest[0],
  };
}

function offer(name, [other, probability], place) {
  const caption = `${heading(other)}, at ${percent(probability)}`;
  const typical = groups.get(other).toSorted((a, b) => fit(b, other) - fit(a, other)).slice(0, SAMPLE);
  return {
    caption,
    tiles: typical.map((image) => ({ image, look: "beyond", facts: `Of ${caption}` })),
    action: { id: String(place + 1), text: "Merge", plan: () => merge(name, other) },
  };
}

function verdict(name) {
  const members = groups.get(name);
  const count = members.filter(decided).length;
  if (count === members.length) return `Decided: ${isMadeUp(name) ? `one individual, ${name}` : name}`;
  return count ? `${count} decided, and ${members.length - count} only suggested` : "Suggested; not decided yet";
}

function details(name) {
  // What still needs a look comes first, the least likely before the rest.
  const order = (image) => 2 * Boolean(decided(image)) + fit(image, name);
  const members = groups.get(name).toSorted((a, b) => order(a) - order(b));
  const isMixed = members.some(decided) && !members.every(decided);
  const canSplit = inseparable(members[0], members).length < members.length;
  const title = heading(name);
  const tiles = members.map((image) => {
    if (members.length === 1) return { image, facts: title };
    const chance = percent(fit(image, name));
    const state = decided(image) ? "Decided" : "Suggested";
    const text = tracks ? "Take out track" : "Take out";
    return {
      image,
      look: decided(image) ? "right" : isMixed ? "added" : "",
      sign: decided(image) ? `✓ ${chance}` : chance,
      facts: `${title}. ${state}. Mean probability with the rest of the group: ${chance}`,
      action: canSplit ? { id: `out-${image.place}`, text, plan: () => takeOut(image, name) } : undefined,
    };
  });

  function named(given, how) {
    const changing = members.filter((image) => decided(image) !== given);
    const joined = given !== name && groups.has(given)
      ? `, and merged with its ${groups.get(given).length} others`
      : "";
    const as = isMadeUp(given) ? "one individual" : given;
    const said = `${label(name)}: ${changing.length ? "decided as" : "stays"} ${as}${joined}.`;
    return { changes: naming(changing, given, how), said, stays: members[0] };
  }

  return {
    title,
    verdict: verdict(name),
    reference: tiles.at(-1),
    strips: [{ tiles, wide: true }, ...likeliestOthers(name).map((other, place) => offer(name, other, place))],
    actions: [{ id: "accept", text: "Accept", plan: () => named(name, isMadeUp(name) ? "chosen" : "typed") }],
    named,
  };
}

export function cards() {
  const inUse = namesInUse();
  for (const members of clusters.values()) {
    const touched = gathered(members.filter(entryOf), (image) => entryOf(image).name);
    const usual = touched.size ? entryOf(largest(touched.values())[0]).name : madeUpName(members[0], inUse);
    inUse.add(usual);
    for (const image of members) nameOf.set(image, entryOf(image)?.name ?? usual);
  }
  groups = gathered(images, (image) => nameOf.get(image));
  sumsOfItem = new Map();
  sharesOfItem = new Map();
  for (const [item, members] of imagesOfItem) {
    const shares = gathered(members, (image) => nameOf.get(image));
    sharesOfItem.set(item, [...shares].map(([name, some]) => [name, some.length]));
  }
  return [...groups].map(([name, members]) => ({
    name,
    images: members,
    ids: [isMadeUp(name) && !members.some(decided) ? "" : name, ...members.map((image) => image.id)],
    isDecided: members.every(decided),
    details: () => details(name),
  }));
}
