// The selected tile: choosing one on the map, its outline, and its panel.

import { latestOnly } from "./api.js";
import { SECTIONS } from "./details.js";
import { byId } from "./dom.js";
import { reporting } from "./failure.js";
import { middleOf } from "./map.js";
import { state, update, watch } from "./state.js";

const OUTLINES = [{ color: "#10161d", weight: 6 }, { color: "#fff", weight: 3 }];

export function startSelection(map, limits) {
  const [panel, look, fetchTile, showOutline] = [byId("tile"), latestOnly(), latestOnly(), map.group()];
  let shown = null;

  /** Pan the tile out from under the panel, where that lies over the map. */
  function uncover(box) {
    const [over, under] = [panel, byId("canvas")].map((node) => node.getBoundingClientRect());
    const covered = over.left > under.left ? under.right - over.left : 0;
    const room = { paddingBottomRight: [covered && covered + 12, 0], animate: false };
    const bounds = map.toBounds(box);
    if (map.leaflet.getBounds().contains(bounds)) map.leaflet.panInside([bounds.getCenter().lat, bounds.getEast()], room);
  }

  const refresh = reporting(async () => {
    const { tile: id, q, threshold } = state;
    const tile = await fetchTile(id && "map/tile", { id, q, threshold });
    const [isAnother, hadFocus] = [tile?.id !== shown?.id, panel.contains(document.activeElement)];
    shown = tile;
    panel.hidden = !tile;
    showOutline(tile ? OUTLINES.map((style) => map.outline(tile.outline, style)) : []);
    if (!tile) return hadFocus && byId("canvas").focus();
    // A caption that is being typed outlasts a new threshold or mark.
    const editor = !isAnother && panel.querySelector(".wording:has(form)");
    const sections = SECTIONS.map((section) => section(tile, limits)).filter(Boolean);
    byId("details").replaceChildren(...sections.map((node) => (editor && node.matches(".wording") ? editor : node)));
    if (hadFocus) panel.focus();
    if (isAnother && tile.box) uncover(tile.box);
  });

  const selectAt = reporting(async ([x, y], isMove = false) => {
    const { q, threshold, scene, nearest } = state;
    const how = isMove ? { centred: true } : !nearest && { q, threshold };
    const tile = await look("map/at", { x, y, scene, ...how });
    if (!isMove) return update({ tile: tile?.id }, { isStep: true });
    if (!tile) return;
    update({ tile: tile.id });
    map.leaflet.panInside(map.toLatLng(middleOf(tile.box)), { padding: [40, 40], animate: false });
  });

  map.leaflet.on("click", ({ latlng }) => selectAt(map.toPoint(latlng)));
  map.leaflet.on("selectmiddle", () => selectAt(middleOf(map.box())));
  map.leaflet.on("selectbeside", ({ across, down }) => {
    if (!shown?.box) return;
    const [[x, y], [left, top, right, bottom]] = [middleOf(shown.box), shown.box];
    // Just past its edge, so that overlapping tiles are not stepped over.
    selectAt([x + 0.6 * across * (right - left), y + 0.6 * down * (bottom - top)], true);
  });
  byId("close-tile").onclick = () => update({ tile: null }, { isStep: true });
  watch(["tile", "q", "threshold", "notes"], refresh);
}
