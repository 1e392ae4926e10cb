// Asking where a thing is: the box, the threshold, the regions, the tiles to judge, and downloads.

import { headline, listItem, marksLine, NUMBERED, regionTitle, remarks, toJudge } from "./answer.js";
import { download, latestOnly } from "./api.js";
import { button, byId, element, percent, text } from "./dom.js";
import { reporting } from "./failure.js";
import { middleOf } from "./map.js";
import { announce, state, update, watch } from "./state.js";

const FORMAT_NAMES = { gpkg: "GeoPackage", geojson: "GeoJSON", parquet: "GeoParquet", fgb: "FlatGeobuf", kml: "KML", csv: "CSV" };
// Dashed and unlit, since a tile that is merely nearest is no match.
const RANKED = { color: "#fff", weight: 2, dashArray: "5 5", fill: true, fillOpacity: 0, interactive: true, bubblingMouseEvents: false };
const SLIDER_PAUSE_MS = 120;

/** A new query moves the map to its regions. One from the address leaves the view as it was saved. */
let isNew = false;

/** The address after the box was emptied. That and the words typed next are one step for Back. */
let emptiedAt = null;

export function ask(words, { byEmptying = false } = {}) {
  isNew = true;
  if (words && words === state.q) return announce("asked again");
  update({ q: words, threshold: null, nearest: null, tile: null }, { isStep: location.hash !== emptiedAt });
  emptiedAt = byEmptying && location.hash;
}

const around = (boxes) => [Math.min, Math.min, Math.max, Math.max].map((most, edge) => most(...boxes.map((box) => box[edge])));

export function startQuery(layer, map, limits) {
  const [box, slider] = [byId("search").elements.q, byId("threshold")];
  const [find, rank] = [latestOnly(), latestOnly()];
  const [showPins, showOutlines, showMarks] = [map.group(), map.group(), map.group()];
  const sceneOf = (tile) => (layer.scenes > 1 ? tile.scene_name : "");

  /** Each entry has a `tile`, and may have a `box` and a `pin` of its own, a `title` and `is_hidden`. */
  function showList(entries) {
    const open = ({ tile, box }) => () => map.open(tile, box ?? tile.box);
    const facts = (entry) => sceneOf(entry.tile) + (entry.is_hidden ? " · under another scene" : "");
    byId("hits").replaceChildren(...entries.map((entry, index) => listItem(entry.tile, index + 1, entry.title, facts(entry), open(entry))));
    byId("downloads").hidden = !entries.length;
    showPins(entries.slice(0, NUMBERED).flatMap((entry, index) => {
      if (entry.is_hidden || !entry.tile.box) return [];
      const pin = text("span", `rank pin${state.nearest ? " unsure" : ""}`, String(index + 1));
      return map.marker(entry.pin ?? entry.tile.box.slice(0, 2), pin, open(entry), { zIndexOffset: 1000 * (NUMBERED - index) });
    }));
    showOutlines(entries.filter((entry) => entry.tile.outline && !entry.is_hidden).reverse().map((entry) =>
      map.outline(entry.tile.outline, RANKED).on("click", open(entry))));
    announce("listed");
  }

  function showTeaching(answer) {
    const open = (tile) => () => map.open(tile);
    byId("teaching").hidden = !answer.to_judge.length && !answer.marks.length;
    byId("judge-question").textContent = `Do these show “${answer.name}”?`;
    byId("to-judge").replaceChildren(...answer.to_judge.map((tile) => toJudge(tile, open(tile))));
    byId("marks-line").textContent = marksLine(answer);
    byId("save-marks").hidden = !answer.marks.length;
    showMarks(answer.marks.filter((tile) => tile.box && !tile.is_hidden).map((tile) => {
      const sign = text("span", `mark ${tile.match ? "yes" : "no"}`, tile.match ? "✓" : "✕");
      return map.marker(middleOf(tile.box), sign, open(tile));
    }));
  }

  function show(answer, nearest) {
    const { q, threshold } = state;
    const regions = nearest ? [] : answer.regions ?? [];
    byId("headline").textContent = nearest ? "Tiles most like these words" : headline(answer);
    byId("remarks").textContent = nearest
      ? "Some tiles are always nearest, so this is no sign that the thing is there. Check the pictures."
      : remarks(answer, q).join(" ");
    byId("known").replaceChildren(...(answer.nearest ?? []).map((tag) => button("chip", () => ask(tag), tag)));
    byId("strictness").hidden = !answer.is_known || Boolean(nearest);
    if (answer.is_known && !slider.matches(":active")) showThreshold((slider.value = answer.threshold));
    byId("rank-tiles").textContent = nearest ? "Back to the answer" : "Rank tiles by these words instead";
    Object.assign(byId("top"), { hidden: !nearest, value: state.nearest });
    showTeaching(answer);
    showList(nearest ?? regions.map((region) => ({ ...region, title: regionTitle(region) })));
    map.draw(regions.length ? ["found", { q, threshold, marks: answer.marks_key }] : null);
    const boxes = regions.map((region) => region.box);
    if (isNew && boxes.length) {
      if (regions.every((region) => region.is_hidden)) update({ scene: regions[0].tile.scene });
      if (!boxes.some((one) => map.leaflet.getBounds().intersects(map.toBounds(one)))) map.visit(around(boxes));
    }
    isNew = false;
  }

  function clear() {
    byId("answer").hidden = true;
    showList([]);
    showMarks([]);
    map.draw(null);
  }

  const refresh = reporting(async () => {
    const { q, threshold, scene, nearest } = state;
    const asked = [find(q && "map/find", { q, threshold, scene }), rank(q && nearest && "map/nearest", { q, top: nearest, scene })];
    byId("search").ariaBusy = String(Boolean(q));
    if (!q) return clear();
    const replies = await Promise.all(asked).catch((error) => {
      if (error.name !== "AbortError") {
        byId("search").ariaBusy = "false";
        clear(); // Or the last query's answer would stand under these words.
      }
      throw error;
    });
    byId("search").ariaBusy = "false";
    byId("answer").hidden = false;
    show(...replies);
  });

  function showThreshold(value) {
    byId("threshold-value").textContent = percent(value);
  }

  let pause;
  slider.oninput = () => {
    showThreshold(slider.value);
    clearTimeout(pause);
    pause = setTimeout(() => update({ threshold: slider.value }), SLIDER_PAUSE_MS);
  };
  byId("search").onsubmit = (event) => {
    event.preventDefault();
    ask(box.value.trim());
  };
  box.oninput = () => box.value || !state.q || ask("", { byEmptying: true });
  box.maxLength = limits.query_characters;
  byId("rank-tiles").onclick = () => update({ nearest: state.nearest ? null : 10 }, { isStep: true });
  byId("top").onchange = ({ target }) => update({ nearest: target.value });
  byId("format").append(...layer.formats.map((value) => element("option", { value }, FORMAT_NAMES[value] ?? value)));
  byId("save-found").onclick = reporting(() => {
    const [{ q, threshold, nearest }, format] = [state, byId("format").value];
    return nearest ? download("api/search/download", { q, top: nearest, format }) : download("map/regions", { q, threshold, format });
  });
  byId("save-marks").onclick = reporting(() => download("map/marks", { q: state.q }));

  watch(["q"], () => {
    box.value = state.q ?? "";
    byId("panel").scrollTop = 0;
  });
  watch(["q", "threshold", "nearest", "scene", "notes", "asked again"], refresh);
  watch(["tile", "listed"], () => {
    for (const item of byId("hits").querySelectorAll("button")) item.ariaCurrent = item.dataset.tile === state.tile ? "true" : null;
  });
  for (const control of byId("search").elements) control.disabled = false;
}
