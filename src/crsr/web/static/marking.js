// Saying whether a tile holds the thing that is asked for.

import { address, put } from "./api.js";
import { button, element, text } from "./dom.js";
import { reporting } from "./failure.js";
import { announce, state } from "./state.js";

export const thumbnail = (tile) =>
  element("img", { className: "thumbnail", loading: "lazy", alt: tile.caption ?? "", src: address(`map/thumbnail/${tile.row}`) });

/** Yes and No. Pressing the one that is already `given` takes the mark away. */
export function verdicts(tile, given = null) {
  const choice = (match, title) => {
    const mark = reporting(async () => {
      await put(`map/marks/${tile.row}`, { q: state.q, match: match === given ? null : match });
      announce("notes");
    });
    return Object.assign(button(`quiet ${title.toLowerCase()}`, mark, title), { ariaPressed: String(match === given) });
  };
  return text("div", "verdicts", choice(true, "Yes"), choice(false, "No"));
}
