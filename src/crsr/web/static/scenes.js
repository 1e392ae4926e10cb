// The menu of scenes, and the markers of those too small to see. Both follow the map.

import { latestOnly } from "./api.js";
import { button, byId, count, element, text } from "./dom.js";
import { showFailure } from "./failure.js";
import { middleOf } from "./map.js";
import { state, update, watch } from "./state.js";

const NAMED_MARKERS = 30;
const SIDES = ["right", "left", "below right", "above right", "below left", "above left"];

const meet = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
const holds = (a, b) => a.left <= b.left && b.right <= a.right && a.top <= b.top && b.bottom <= a.bottom;

/** Each name takes the first side of its marker that is free and on the map, or else is left out. */
function placeNames() {
  const boxOf = (node) => node.getBoundingClientRect();
  const taken = [...document.querySelectorAll(".speck, .tools > *, .leaflet-control")].map(boxOf);
  for (const name of document.querySelectorAll(".speck-name")) {
    name.hidden = !SIDES.some((side) => {
      name.dataset.side = side;
      return holds(boxOf(byId("canvas")), boxOf(name)) && !taken.some((box) => meet(box, boxOf(name)));
    });
    taken.push(boxOf(name));
  }
}

export function startScenes(layer, map) {
  const [menu, ask, showMarkers] = [byId("scenes"), latestOnly(), map.group()];
  let view;

  function choose(scene) {
    const [[x, y], [left, top, right, bottom]] = [middleOf(map.box()), scene.box];
    // Between two scenes of the same ground the view stays, so that they can be compared.
    const isUnder = view.here !== null && left <= x && x <= right && top <= y && y <= bottom;
    update({ scene: scene.number, tile: scene.tile }, { isStep: true });
    if (!isUnder) map.fit(scene.box);
  }

  function marker(group) {
    const isOne = group.count === 1;
    const title = isOne ? group.name : count(group.count, "scene");
    const speck = Object.assign(button("speck", null, isOne ? "" : String(group.count)), { title, ariaLabel: title });
    const name = isOne && view.markers.length <= NAMED_MARKERS && text("span", "speck-name", title);
    return map.marker(group.at, text("span", "", speck, name), () => (isOne ? choose(group) : map.fit(group.box)));
  }

  async function follow() {
    const [left, top, right, bottom] = map.box();
    view = await ask("map/scenes", { left, top, right, bottom, zoom: map.leaflet.getZoom(), scene: state.scene });
    const options = view.listed.map(({ number, name }) => element("option", { value: number }, name));
    menu.replaceChildren(element("option", { value: "" }, "All scenes"), ...options);
    Object.assign(menu, { value: view.here ?? "", hidden: layer.scenes < 2 });
    showMarkers(view.markers.map(marker));
    placeNames();
  }

  menu.onchange = () => {
    if (menu.value) return choose(view.listed[menu.selectedIndex - 1]);
    update({ scene: null }, { isStep: true });
    map.fit();
  };
  watch(["moved", "scene"], () => follow().catch(showFailure));
}
