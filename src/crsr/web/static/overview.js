// The panel while there is no query: what the layer is, its summary, its legend, and the user's work.

import { call, download } from "./api.js";
import { button, byId, count, percent, text } from "./dom.js";
import { reporting, showFailure } from "./failure.js";
import { ask } from "./query.js";
import { state, update, watch } from "./state.js";

const chip = (words, title = words) => button("chip", () => ask(words), title);

function patch(colour, share) {
  const node = text("i", "patch");
  Object.assign(node.style, { background: colour, flexGrow: share ?? "" });
  return node;
}

function showProblems({ scenes_not_shown: total, problems }) {
  const box = byId("problems");
  if (box.hidden) box.open = total === 1;
  box.hidden = !total;
  box.querySelector("summary").textContent = `No imagery for ${count(total, "scene")}`;
  box.querySelector("ul").replaceChildren(...problems.map((problem) => text("li", "", problem)));
}

function showSummary({ paragraph, covers, things }, concepts) {
  byId("summary").textContent = paragraph;
  const bars = covers.map(({ title, share, colour }) =>
    Object.assign(patch(colour, share), { title: `${title} ${percent(share)}` }));
  byId("covers").replaceChildren(...bars);
  const named = covers.filter(({ title, share }) => share >= 0.01 && !title.startsWith("other")).map(({ title }) => title);
  named.push(...things);
  byId("suggestions").replaceChildren(...(named.length ? named : concepts).map((words) => chip(words)));
}

function legendLine({ title, colour, tiles, query }) {
  const parts = [patch(colour), text("span", "title", title), text("span", "faint", count(tiles, "tile"))];
  return text("li", "", query ? button("line", () => ask(query), ...parts) : text("span", "line", ...parts));
}

function showWork({ marks, corrections }) {
  byId("work").hidden = !marks.length && !corrections;
  byId("marked").replaceChildren(...marks.map(([name, total]) => chip(name, `${name} · ${count(total, "mark")}`)));
  const title = `Download ${count(corrections, "corrected caption")}`;
  Object.assign(byId("save-corrections"), { hidden: !corrections, textContent: title });
}

export function startOverview(layer, view, map) {
  document.title = `${layer.name} · crsr`;
  byId("layer-name").textContent = layer.name;
  byId("layer-facts").textContent = [
    count(layer.tiles, "tile"),
    count(layer.scenes, "scene"),
    layer.crs ?? "no coordinate system",
  ].join(" · ");
  byId("legend").replaceChildren(...view.legend.map(legendLine));
  byId("crowded").hidden = !view.crowded;
  call("map/summary").then((summary) => showSummary(summary, layer.concepts), showFailure);
  showProblems(layer);
  // Damage inside a file comes to light only when its pixels are read.
  map.imagery.on("load", () => call("api/layer").then(showProblems, () => {}));

  byId("save-corrections").onclick = reporting(() => download("map/corrections"));
  byId("show-colours").onchange = ({ target }) => update({ colours: target.checked ? null : "off" });
  watch(["colours"], () => (byId("show-colours").checked = state.colours !== "off"));
  watch(["q"], () => (byId("overview").hidden = Boolean(state.q)));
  watch(["notes"], () => call("map/notes").then(showWork, showFailure));
}
