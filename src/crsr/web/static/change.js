// A layer of changes: the largest first, each tile at both dates, and a slider between the dates.

import { address, call } from "./api.js";
import { SECTIONS } from "./details.js";
import { button, byId, chance, element, text } from "./dom.js";
import { showFailure } from "./failure.js";
import { thumbnail } from "./marking.js";
import { Sheet } from "./sheets.js";

const earlier = (tile) =>
  Object.assign(thumbnail(tile), { src: address(`map/thumbnail/${tile.row}`, { before: true }), alt: "Before" });

function bothDates(tile) {
  const figure = (picture, title, date) =>
    element("figure", {}, picture, text("figcaption", "faint", date ? `${title}, ${date}` : title));
  const { before_date: then, date: now } = tile.values;
  return text("div", "dates", figure(earlier(tile), "Before", then), figure(thumbnail(tile), "After", now));
}

function listItem(tile, map) {
  const facts = [tile.changed_ha && `${tile.changed_ha} ha`, `${chance(tile.change)} likely`].filter(Boolean);
  const words = text("span", "words", text("span", "", tile.caption), text("span", "faint", facts.join(" · ")));
  return element("li", {}, button("", () => map.open(tile), earlier(tile), thumbnail(tile), words));
}

function listChanges(tiles, map) {
  if (!tiles.length) return;
  const list = element("ol", { id: "changes" }, ...tiles.map((tile) => listItem(tile, map)));
  byId("overview").append(text("section", "block", element("h3", {}, "Largest changes"), list));
}

/** The earlier imagery lies over the later, and is cut off at the slider. */
function addSlider(map) {
  const { leaflet } = map;
  const pane = leaflet.createPane("before", leaflet.getPane("tilePane"));
  pane.style.zIndex = 2;
  map.overlay.options.zIndex = 3;
  const sheet = new Sheet(leaflet, "The earlier imagery", { ...map.imagery.options, pane: "before" });
  const slider = element("input", { id: "swipe", type: "range", min: 0, max: 1, step: 0.01, value: 0.5, ariaLabel: "How much of the map shows the earlier date" });
  const line = element("i", { id: "swipe-line" });
  const cut = () => {
    const { x, y } = leaflet.getSize();
    const [from, to] = [[0, 0], [x * slider.value, y]].map((point) => leaflet.containerPointToLayerPoint(point));
    pane.style.clipPath = `polygon(${from.x}px ${from.y}px, ${to.x}px ${from.y}px, ${to.x}px ${to.y}px, ${from.x}px ${to.y}px)`;
    line.style.left = `${100 * slider.value}%`;
    sheet.show(slider.value > 0 ? "imagery" : null, { before: true });
  };
  slider.oninput = cut;
  leaflet.on("move resize viewreset", cut);
  byId("crowded").before(element("label", {}, "Before", slider, "After"));
  byId("canvas").append(line);
  leaflet.whenReady(cut);
}

export function startChange(map) {
  SECTIONS.splice(SECTIONS.indexOf(thumbnail), 1);
  SECTIONS.splice(1, 0, bothDates);
  addSlider(map);
  call("map/changes").then((tiles) => listChanges(tiles, map), showFailure);
}
