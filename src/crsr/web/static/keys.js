// The keyboard on the map view.

import { byId } from "./dom.js";
import { clearFailure } from "./failure.js";
import { ask } from "./query.js";
import { state, update } from "./state.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** Escape closes one thing at a time, the latest kind first. */
function closeOne() {
  if (!byId("failure").hidden) clearFailure();
  else if (state.tile) update({ tile: null }, { isStep: true });
  else if (state.q) ask("");
}

function actionFor({ key, target }, map) {
  const isOnMap = target === byId("canvas");
  if (key === "Escape") return !target.matches("textarea") && (state.tile || state.q || !byId("failure").hidden) && closeOne;
  if (target.matches("input:not([type=range], [type=checkbox]), textarea, select")) return null;
  if (key === "/") return () => byId("search").elements.q.select();
  if (isOnMap && (key === "Enter" || key === " ")) return () => map.leaflet.fire("selectmiddle");
  if (isOnMap && state.tile && key in ARROWS) {
    const [across, down] = ARROWS[key];
    return () => map.leaflet.fire("selectbeside", { across, down });
  }
  const verdict = { y: ".yes", n: ".no" }[key.toLowerCase()];
  return verdict && state.tile && (() => byId("tile").querySelector(verdict)?.click());
}

export function startKeys(map) {
  // It captures, so as to come before Leaflet, to which every arrow means a pan.
  addEventListener("keydown", (event) => {
    if (byId("map-view").hidden || event.ctrlKey || event.metaKey || event.altKey) return;
    const action = actionFor(event, map);
    if (!action) return;
    event.preventDefault();
    event.stopPropagation();
    action();
  }, { capture: true });
}
