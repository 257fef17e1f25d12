// The page of `cluster`. A group here is all the images with one name: that which a person gave, or else that of
// the cluster, which is what the command found.

import { content, images } from "content";
import { decide, decided, decision, isMadeUp, madeUpName, steps } from "decisions";
import { counted, percent } from "dom";

const OFFERED = 3; // other groups beside each
const SAMPLE = 4; // images of each of those

function gathered(keyOf) {
  const found = new Map();
  for (const image of images) {
    if (!found.has(keyOf(image))) found.set(keyOf(image), []);
    found.get(keyOf(image)).push(image);
  }
  return found;
}

const clusterOf = (image) => content.labels[image.place];
const clusters = gathered(clusterOf);
const clusterNames = new Map();
for (const [cluster, members] of clusters) {
  const given = members.map((image) => content.known?.[image.place]).find(Boolean);
  clusterNames.set(cluster, given ?? madeUpName("group", cluster));
}
const nameOf = (image) => decided(image) || clusterNames.get(clusterOf(image));
let groups;

// `fit` is an image's mean probability with the rest of its cluster. `doubt` is how near it is to belonging elsewhere.
for (const image of images) {
  const size = clusters.get(clusterOf(image)).length;
  const likeliest = content.likeliest[image.place];
  const [own = 0] = likeliest.find(([, cluster]) => cluster === clusterOf(image)) ?? [];
  const [other = 0] = likeliest.find(([, cluster]) => cluster !== clusterOf(image)) ?? [];
  image.fit = size > 1 ? Math.min(own * size / (size - 1), 1) : 1;
  image.doubt = Math.max(1 - image.fit, other);
}
const largest = (values) => values.reduce((a, b) => Math.max(a, b));
const doubts = new Map([...clusters].map(([cluster, members]) => [cluster, largest(members.map((m) => m.doubt))]));

export const noun = ["group"];

// Doubt is that of the clusters, so a group keeps its place in the list while it is corrected.
export const sorts = [
  { key: "doubt", text: "most doubtful first", by: (card) => -card.doubt },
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

function heading(name) {
  const [word, number] = name.split("-");
  const madeUp = word === "group" ? `Group ${number}` : `New group ${number}`;
  return `${isMadeUp(name) ? madeUp : name}: ${counted(groups.get(name).length, "image")}`;
}

/** The other groups that hold the clusters likeliest for these images, with their mean probabilities. */
function likeliestOthers(name) {
  const members = groups.get(name);
  const byCluster = new Map();
  for (const [probability, cluster] of members.flatMap((image) => content.likeliest[image.place])) {
    byCluster.set(cluster, (byCluster.get(cluster) ?? 0) + probability / members.length);
  }
  const byGroup = new Map();
  for (const [cluster, probability] of byCluster) {
    for (const other of clusters.get(cluster).map(nameOf)) {
      byGroup.set(other, (byGroup.get(other) ?? 0) + probability / groups.get(other).length);
    }
  }
  byGroup.delete(name);
  return [...byGroup].sort((a, b) => b[1] - a[1]).slice(0, OFFERED);
}

/** A name that a person gave outlasts a made-up one. */
function merge(name, other) {
  const kept = isMadeUp(name) && !isMadeUp(other) ? other : name;
  decide(decision([...groups.get(name), ...groups.get(other)], kept));
}

/** The rest are decided too: only then does the download say that this image is not one of them. */
function takeOut(image, name) {
  decide(decision(groups.get(name), name), decision([image], madeUpName("new", steps.length + 1)));
}

function offer(name, [other, probability], place) {
  const caption = `${heading(other)}, at ${percent(probability)}`;
  const typical = groups.get(other).toSorted((a, b) => b.fit - a.fit).slice(0, SAMPLE);
  return {
    caption,
    tiles: typical.map((image) => ({ image, look: "beyond", facts: `Of ${caption}` })),
    action: { text: "Merge", key: place + 1, run: () => merge(name, other) },
  };
}

function details(name) {
  const members = groups.get(name).toSorted((a, b) => a.fit - b.fit);
  const tiles = members.map((image) => {
    if (members.length === 1) return { image, facts: heading(name) };
    const facts = `${heading(name)}. Mean probability with its suggested group: ${percent(image.fit)}`;
    const action = { text: "Take out", key: "x", run: () => takeOut(image, name) };
    return { image, facts, action, sign: clusters.get(clusterOf(image)).length > 1 ? percent(image.fit) : "" };
  });
  const rename = (id) => decide(decision(members, id));
  return {
    title: heading(name),
    verdict: members.every(decided) ? "Decided" : "",
    reference: tiles.at(-1),
    strips: [{ tiles, wide: true }, ...likeliestOthers(name).map((other, place) => offer(name, other, place))],
    actions: [{ text: "Accept", key: "a", finishes: true, run: () => rename(name) }],
    rename,
  };
}

export function cards() {
  groups = gathered(nameOf);
  return [...groups].map(([name, members]) => ({
    key: name,
    images: members,
    ids: [name, ...members.map((image) => image.id)],
    doubt: largest(members.map((image) => doubts.get(clusterOf(image)))),
    isDecided: members.every(decided),
    suggestion: decision(members, name),
    details: () => details(name),
  }));
}
