// The pages of `search`: for each query or visit, its nearest gallery images or its likeliest individuals.

import { content, description, gallery, queries } from "content";
import { decide, decided, decision, isMadeUp, madeUpName } from "decisions";
import { counted, percent, rounded } from "dom";

const { rows, distances, threshold, unit, probabilities, named } = content;
const EVEN_CHANCE = 0.5;
// The probability that a name needed, which --false-alarm moves.
const needed = probabilities?.reduce((cut, chance, at) => (named[at] ? Math.min : Math.max)(cut, chance), EVEN_CHANCE);

/** In a gallery without identities, each image stands for an individual. */
const individual = (image) => image.id || image.name;

/** How far an answer is from being another: the smaller, the more doubtful. */
function margin(number, candidates) {
  if (probabilities) return Math.abs(probabilities[number] - needed);
  const nearest = distances[number][0];
  const rival = candidates.findIndex((image) => individual(image) !== individual(candidates[0]));
  const lead = distances[number].at(rival) - nearest; // with no rival, at least as much as over the last hit
  if (threshold === null) return lead;
  return nearest < threshold ? Math.min(lead, threshold - nearest) : nearest - threshold;
}

const answers = rows.map((found, number) => {
  const candidates = found.filter((row) => row >= 0).map((row) => gallery[row]);
  const isKnown = named ? named[number] : distances[number][0] < (threshold ?? Infinity);
  const newName = madeUpName("new", number);
  const suggested = isKnown ? individual(candidates[0]) : newName;
  return { number, images: [], candidates, isKnown, newName, suggested, margin: margin(number, candidates) };
});
for (const query of Object.values(queries)) answers[content.visits?.[query.row] ?? query.row].images.push(query);

export const noun = content.visits ? ["visit"] : ["query", "queries"];

export const sorts = [
  { key: "doubt", text: "most doubtful first", by: (card) => card.margin },
  probabilities
    ? { key: "likeliest", text: "probability, highest first", by: ({ number }) => -probabilities[number] }
    : { key: "nearest", text: "distance, nearest first", by: ({ number }) => distances[number][0] },
  { key: "data", text: "the data's order", by: (card) => card.number },
];

export const filters = [
  { key: "all", text: "all", keeps: () => true },
  { key: "undecided", text: "undecided", keeps: (card) => !card.isDecided },
  { key: "decided", text: "decided", keeps: (card) => card.isDecided },
  { key: "known", text: probabilities ? "named" : "with hits", keeps: (card) => card.isKnown },
  { key: "nobody", text: "nobody known", keeps: (card) => !card.isKnown },
];

function evidence(number, place) {
  if (probabilities) {
    const chance = percent(probabilities[number]);
    return place ? { sign: `no. ${place + 1}` } : { sign: chance, facts: `probability ${chance}` };
  }
  const distance = distances[number][place];
  const isBeyond = distance >= (threshold ?? Infinity);
  const facts = `${rounded(distance)} (${unit})${isBeyond ? ", beyond the threshold" : ""}`;
  return { sign: rounded(distance), facts, look: isBeyond ? "beyond" : "" };
}

function verdict({ number, images, candidates, isKnown, suggested }) {
  const id = decided(images[0]);
  if (id) return `Decided: ${isMadeUp(id) ? `somebody new, ${id}` : id}`;
  if (!candidates.length) return "Suggested: nobody known";
  const { facts } = evidence(number, 0);
  if (isKnown) return `Suggested: ${suggested}, at ${facts}`;
  return `Suggested: nobody known. The nearest is ${individual(candidates[0])}, at ${facts}`;
}

function details(answer) {
  const { number, images, candidates, isKnown, newName, suggested } = answer;
  const rename = (id) => decide(decision(images, id));
  const choice = (text, key, id) => ({ text, key, finishes: true, run: () => rename(id) });
  const asked = images.map((image) => ({ image, look: "query", sign: "query", facts: "The query" }));
  const offered = candidates.map((image, place) => {
    const id = individual(image);
    const { sign, facts, look } = evidence(number, place);
    const action = { ...choice(`Is ${id}`, place + 1, id), pressed: decided(images[0]) === id };
    return { image, sign, look, action, facts: [`Rank ${place + 1}`, facts].filter(Boolean).join(", at ") };
  });
  const visit = { caption: `A visit of ${counted(images.length, "image")}`, tiles: asked, wide: true };
  return {
    title: images.length > 1 ? images[0].name : description(images[0]),
    verdict: verdict(answer),
    reference: asked[0],
    strips: images.length > 1
      ? [visit, { caption: "Candidates", tiles: offered, wide: true }]
      : [{ tiles: [...asked, ...offered], wide: true }],
    actions: isKnown
      ? [choice("Accept", "a", suggested), choice("Somebody new", "n", newName)]
      : [choice("Accept as somebody new", "a n", newName)],
    rename,
  };
}

export function cards() {
  return answers.map((answer) => ({
    ...answer,
    key: String(answer.number),
    ids: [decided(answer.images[0]) || answer.suggested, answer.images[0].id],
    isDecided: Boolean(decided(answer.images[0])),
    suggestion: decision(answer.images, answer.suggested),
    details: () => details(answer),
  }));
}
