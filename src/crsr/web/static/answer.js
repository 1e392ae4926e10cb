// How the answer to a query reads in the panel.

import { button, chance, count, text } from "./dom.js";
import { thumbnail, verdicts } from "./marking.js";

export const NUMBERED = 10;

export function headline(answer) {
  const { name, is_known: isKnown, count: regions, area } = answer;
  if (!isKnown) return "Nothing matched";
  return regions ? [count(regions, "region"), area].filter(Boolean).join(" · ") : `Nothing matched: no ${name} found`;
}

/** What the headline means, and what it leaves out. */
export function remarks(answer, words) {
  if (!answer.is_known) return [`The model does not know “${words}”. Teach it below, or try a thing that it knows.`];
  const hidden = answer.regions.filter((region) => region.is_hidden).length;
  const { name, count: regions, highest, area, is_outlined: isOutlined } = answer;
  return [
    regions ? `Found: ${name}.` : `The likeliest tile has a chance of ${chance(highest)}.`,
    area && (isOutlined ? "The area is that of the outlines." : "The area is that of the tiles that hold it."),
    ...answer.notes,
    hidden && `${count(hidden, "region")} below ${hidden === 1 ? "lies" : "lie"} under another scene; choose one to see it.`,
    regions > answer.regions.length && `The largest ${answer.regions.length} are listed.`,
  ].filter(Boolean);
}

export function listItem(tile, rank, title, facts, open) {
  const words = text("span", "words", text("strong", "", title), text("span", "caption", tile.caption), text("span", "faint", facts));
  const item = button("", open, thumbnail(tile), text("span", "rank", String(rank)), words);
  item.dataset.tile = tile.id;
  return text("li", "", item);
}

export function regionTitle({ area, probability }) {
  return [area, `${chance(probability)} likely`].filter(Boolean).join(" · ");
}

export function toJudge(tile, open) {
  const picture = Object.assign(button("", open, thumbnail(tile)), { title: "Show on the map" });
  return text("li", "", picture, verdicts(tile));
}

export function marksLine({ marks, quality }) {
  const yes = marks.filter(({ match }) => match).length;
  return quality ?? (marks.length ? `You marked ${yes} yes and ${marks.length - yes} no. It needs a yes to learn from.` : "");
}
