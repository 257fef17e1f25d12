// The pages of `search`: for each query or visit, its nearest gallery images or its likeliest individuals.
// Answers of "nobody known" that seem to show one newcomer share a card.

import { content, counted, description, gallery, gathered, percent, queries, rounded } from "content";
import { decided, entryOf, isMadeUp, madeUpName, naming } from "decisions";

const { rows, is_known: isKnown, probabilities, distances, threshold, unit, visits, newcomers } = content.answers;
const EVEN_CHANCE = 0.5;
// The probability that a name needed, which --false-alarm moves.
const needed = probabilities?.reduce(
  (cut, chance, at) => (isKnown[at] ? Math.min : Math.max)(cut, chance),
  EVEN_CHANCE,
);

/** Where no gallery image has an identity, each stands for an individual. Otherwise an unlabelled one is nobody. */
const individual = (image) => image.id || (content.individuals.length ? "" : image.name);
const isBeyond = (number, place) => distances?.[number][place] >= (threshold ?? Infinity);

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
  const best = isKnown[number] ? candidates.findIndex((image, at) => individual(image) && !isBeyond(number, at)) : -1;
  const nearness = probabilities ? probabilities[number] : -distances[number][0];
  return { number, images: [], candidates, best, nearness, margin: margin(number, candidates) };
});
for (const query of Object.values(queries)) answers[visits?.[query.row] ?? query.row].images.push(query);

export const noun = visits ? ["visit"] : ["query", "queries"];

export const sorts = [
  { key: "doubt", text: "most doubtful first", by: (card) => card.lead.margin },
  probabilities
    ? { key: "likeliest", text: "probability, highest first", by: (card) => -card.lead.nearness }
    : { key: "nearest", text: "distance, nearest first", by: (card) => -card.lead.nearness },
  { key: "data", text: "the data's order", by: (card) => card.answers[0].number },
];

export const filters = [
  { key: "all", text: "all", keeps: () => true },
  { key: "undecided", text: "undecided", keeps: (card) => !card.isDecided },
  { key: "decided", text: "decided", keeps: (card) => card.isDecided },
  { key: "known", text: probabilities ? "named" : "with hits", keeps: (card) => isKnown[card.lead.number] },
  { key: "nobody", text: "nobody known", keeps: (card) => !isKnown[card.lead.number] },
];

export const remark = (shown) => (shown.some((card) => card.size > 1) ? `, on ${counted(shown.length, "card")}` : "");

function evidence(number, place) {
  if (probabilities) {
    const chance = percent(probabilities[number]);
    return place ? { sign: `no. ${place + 1}` } : { sign: chance, facts: `probability ${chance}` };
  }
  const distance = rounded(distances[number][place]);
  if (!isBeyond(number, place)) return { sign: distance, facts: `${distance} (${unit})` };
  return { sign: distance, facts: `${distance} (${unit}), beyond the threshold`, look: "beyond" };
}

const inWords = (name) => (isMadeUp(name) && !content.individuals.includes(name) ? `somebody new, ${name}` : name);

function verdict({ lead: { number, candidates, best }, name, size }) {
  if (name) return `Decided: ${inWords(name)}`;
  if (best >= 0) return `Suggested: ${individual(candidates[best])}, at ${evidence(number, best).facts}`;
  const suggested = `Suggested: ${size > 1 ? "one newcomer" : "nobody known"}`;
  if (!candidates.length) return suggested;
  return `${suggested}. The nearest is ${individual(candidates[0]) || "unlabelled"}, at ${evidence(number, 0).facts}`;
}

function details(card) {
  const { images, lead, size } = card;
  const { number, candidates, best } = lead;
  const subject = images.length > 1 ? `${images[0].name} and ${images.length - 1} more` : images[0].name;
  const stays = lead.images[0];

  function named(name, how) {
    const changing = images.filter((image) => decided(image) !== name);
    const said = `${subject}: ${changing.length ? "decided as" : "stays"} ${inWords(name)}.`;
    return { changes: naming(changing, name, how), said, stays };
  }

  const isNew = isMadeUp(card.name) && !content.individuals.includes(card.name);
  const asNew = () => named(isNew ? card.name : madeUpName(stays), "chosen");
  const suggested = card.name || (best >= 0 && individual(candidates[best]));

  function takeOut(answer) {
    const said = `${answer.images[0].name}: taken out, onto the next card.`;
    const rest = card.answers.find((other) => other !== answer).images[0];
    return { changes: naming(answer.images, madeUpName(answer.images[0]), "placed"), said, stays: rest };
  }

  const asked = card.answers.toSorted((a, b) => a.nearness - b.nearness).flatMap((answer) =>
    answer.images.map((image) => {
      const action = size > 1
        ? { id: `out-${answer.number}`, text: "Take out", plan: () => takeOut(answer) }
        : undefined;
      return { image, look: "query", sign: "query", facts: "The query", action };
    })
  );
  const offered = candidates.map((image, place) => {
    const id = individual(image);
    const { sign, facts, look } = evidence(number, place);
    const action = {
      id: String(place + 1),
      text: `Is ${id}`,
      pressed: card.name === id,
      plan: () => named(id, "chosen"),
    };
    const rank = [`Rank ${place + 1}`, facts].filter(Boolean).join(", at ");
    return { image, sign, look, action: id ? action : undefined, facts: rank };
  });
  const several = `${size > 1 ? "Perhaps one newcomer, in" : "A visit of"} ${counted(images.length, "image")}`;
  return {
    title: images.length > 1 ? subject : description(images[0]),
    verdict: verdict(card),
    reference: asked.find((tile) => tile.image === stays),
    strips: images.length > 1
      ? [{ caption: several, tiles: asked, wide: true }, { caption: "Candidates", tiles: offered, wide: true }]
      : [{ tiles: [...asked, ...offered], wide: true }],
    actions: [
      suggested
        ? { id: "accept", text: "Accept", plan: () => named(suggested, "chosen") }
        : { id: "accept", text: "Accept as new", plan: asNew },
      { id: "new", text: suggested && "Somebody new", pressed: isNew, plan: asNew },
    ],
    named,
  };
}

/** The name that all of an answer's images were given, or "". */
function nameOf({ images }) {
  return images.every((image) => decided(image) === decided(images[0])) ? decided(images[0]) : "";
}

/** A newcomer's answers share a card, unless a person has given them different names, or has taken one out. */
function cardKey(answer) {
  if (isKnown[answer.number] || !newcomers) return answer.number;
  return JSON.stringify([newcomers[answer.number], nameOf(answer), entryOf(answer.images[0])?.name]);
}

export function cards() {
  return [...gathered(answers, cardKey).values()].map((some) => {
    const lead = some.reduce((nearest, answer) => (answer.nearness > nearest.nearness ? answer : nearest));
    const images = some.flatMap((answer) => answer.images);
    const name = nameOf(lead);
    const suggested = lead.best >= 0 ? individual(lead.candidates[lead.best]) : "";
    const ids = [name || suggested, ...images.map((image) => image.id)];
    const card = { answers: some, lead, size: some.length, images, name, ids, isDecided: Boolean(name) };
    return Object.assign(card, { details: () => details(card) });
  });
}
