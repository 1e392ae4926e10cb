// The web tiles of the map: pictures that the server draws, and the basemap.

import * as L from "../leaflet/leaflet-src.esm.js";
import { address, request } from "./api.js";
import { text } from "./dom.js";
import { clearFailure, showFailure } from "./failure.js";

/** One kind of picture. The old ones stay until the new have come, so that nothing flickers. */
export class Sheet extends L.Evented {
  constructor(map, title, options) {
    super();
    Object.assign(this, { map, title, options, layers: [] });
  }

  /** Show the pictures of a route under `map/`, or with no route nothing. */
  show(route, parameters) {
    const url = route && address(`map/${route}/{z}/{x}/{y}`, parameters);
    if (url !== this.url) this.load(url);
  }

  load(url) {
    this.url = url;
    clearFailure(this.failure ?? null);
    this.failure = null;
    const dropOlder = (kept) => this.layers.splice(0, this.layers.length - kept).forEach((old) => old.remove());
    if (!url) return dropOlder(0);
    const layer = L.tileLayer(url, this.options);
    const isLatest = () => layer === this.layers.at(-1);
    layer.on("tileerror", ({ tile }) => isLatest() && this.fail(tile.src));
    layer.on("load", () => {
      if (!isLatest()) return;
      dropOlder(1);
      this.fire("load");
    });
    this.layers.splice(1).forEach((unfinished) => unfinished.remove());
    this.layers.push(layer);
    if (!layer.addTo(this.map).isLoading()) dropOlder(1);
  }

  /** An image does not say why it failed, so the first that fails is asked for again. */
  async fail(source) {
    if (this.failure) return;
    const failure = (this.failure = new Error());
    const { message, status } = await request(source).then(() => ({ message: "The connection broke." }), (error) => error);
    if (failure !== this.failure) return;
    Object.assign(failure, { message: `${this.title} cannot be loaded: ${message}`, status });
    showFailure(failure, ["Try again", () => this.map.fire("retry")]);
    this.map.once("retry", () => this.load(this.url));
  }
}

export function addBasemap(map, { url, attribution, max_zoom: maxNativeZoom }) {
  // Leaflet takes a credit as markup. OpenStreetMap refuses requests that name no page.
  const credit = text("span", "", attribution).outerHTML;
  const options = { maxNativeZoom, maxZoom: map.getMaxZoom(), attribution: credit, referrerPolicy: "origin", zIndex: 0 };
  L.control.attribution({ prefix: false }).addTo(map);
  L.tileLayer(url, options)
    .once("tileerror", () => showFailure(new Error("Some of the basemap cannot be loaded from its server.")))
    .addTo(map);
}
