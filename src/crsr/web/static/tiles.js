// How one of the layer's tiles is shown: in a popup, and in the list of matches.

import { element, text } from "./dom.js";

const percent = (fraction) => `${Math.round(100 * (fraction ?? 0))}%`;
const warning = (tile) => tile.in_domain === false && text("span", "badge", "Out of domain");

export function tileDetails(tile) {
  const resolution = tile.resolution_m && `${Number(tile.resolution_m.toPrecision(2))} m a pixel`;
  return text(
    "div", "details",
    text("p", "caption", tile.caption),
    warning(tile),
    text(
      "p", "confidence",
      element("progress", { value: tile.confidence ?? 0 }),
      `${percent(tile.confidence)} confidence`,
    ),
    text("p", "chips", ...(tile.concepts ?? []).map((concept) => text("span", "chip", concept))),
    text("p", "faint", [tile.source?.split("/").pop(), resolution].filter(Boolean).join(" · ")),
  );
}

export function hitSummary(hit, rank) {
  return element(
    "button", { type: "button" },
    element("img", { loading: "lazy", alt: "", src: `map/thumbnail/${hit.row}` }),
    text("span", "rank", String(rank)),
    text(
      "span", "words",
      text("span", "caption", hit.caption),
      text("span", "faint", `match ${hit.score.toFixed(3)} · confidence ${percent(hit.confidence)}`),
      warning(hit),
    ),
  );
}
