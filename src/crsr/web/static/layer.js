// The map view. Its parts know the map and the page's state, and not each other.

import { always, call } from "./api.js";
import { startChange } from "./change.js";
import { byId } from "./dom.js";
import { startKeys } from "./keys.js";
import { LayerMap } from "./map.js";
import { startOverview } from "./overview.js";
import { startQuery } from "./query.js";
import { startScenes } from "./scenes.js";
import { startSelection } from "./selection.js";

/** The map measures its container, and the user may have left for the other view. */
const onShow = (container) =>
  new Promise((resolve) => {
    const observer = new ResizeObserver(() => container.clientWidth && setTimeout(() => resolve(observer.disconnect())));
    observer.observe(container);
  });

export async function startLayer(limits) {
  const view = await call("map");
  always.layer = view.key;
  const layer = await call("api/layer");
  while (!byId("canvas").clientWidth) await onShow(byId("canvas"));
  const map = new LayerMap(byId("canvas"), view);
  if (view.has_two_dates) startChange(map);
  startOverview(layer, view, map);
  startScenes(layer, map);
  startQuery(layer, map, limits);
  startSelection(map, limits);
  startKeys(map);
}
