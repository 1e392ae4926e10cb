// The map. The server draws the imagery and what lies over it, so the page's work does not grow
// with the layer. Points and boxes are in the server's plane: the map's own pixels at zoom 0.

import * as L from "../leaflet/leaflet-src.esm.js";
import { text } from "./dom.js";
import { addBasemap, Sheet } from "./sheets.js";
import { announce, state, update, watch } from "./state.js";

const FLAT = { ...L.CRS.Simple, transformation: new L.Transformation(1, 0, 1, 0) };
const STILL = { animate: false };

export const middleOf = ([left, top, right, bottom]) => [(left + right) / 2, (top + bottom) / 2];

export class LayerMap {
  /** The route and parameters of an overlay that takes the place of the tiles' colours. */
  found = null;

  constructor(container, view) {
    this.view = view;
    const zooms = { minZoom: view.is_web_mercator ? 0 : -1, maxZoom: view.max_zoom };
    const map = (this.leaflet = L.map(container, {
      ...zooms,
      crs: view.is_web_mercator ? L.CRS.EPSG3857 : FLAT,
      zoomSnap: 0.1,
      wheelPxPerZoomLevel: 90,
      attributionControl: false,
      trackResize: false,
    }));
    if (view.is_web_mercator) L.control.scale({ imperial: false }).addTo(map);
    if (view.basemap) addBasemap(map, view.basemap);
    map.on("moveend", () => {
      update({ at: (this.at = this.position()) });
      announce("moved");
    });
    watch(["at"], () => this.restore());

    const drawn = { ...zooms, minNativeZoom: 0, bounds: this.toBounds(view.bounds), noWrap: true, updateWhenZooming: false };
    this.imagery = new Sheet(map, "The imagery", { ...drawn, zIndex: 1 });
    this.overlay = new Sheet(map, "The overlay", { ...drawn, zIndex: 2 });
    watch(["scene", "colours"], () => this.draw());
    new ResizeObserver(() => container.clientWidth && map.invalidateSize()).observe(container);
  }

  toLatLng = (point) => this.leaflet.unproject(point, 0);
  toPoint = (latLng) => Object.values(this.leaflet.project(latLng, 0));
  toBounds = (box) => L.latLngBounds(this.toLatLng(box.slice(0, 2)), this.toLatLng(box.slice(2)));

  /** The box that is in view. */
  box() {
    const { min, max } = this.leaflet.getPixelBounds();
    return [min.x, min.y, max.x, max.y].map((pixel) => pixel / 2 ** this.leaflet.getZoom());
  }

  position() {
    const [zoom, { lat, lng }] = [this.leaflet.getZoom(), this.leaflet.getCenter()];
    const digits = Math.ceil(zoom * Math.log10(2)) + 2;
    return `${zoom.toFixed(1)}/${lat.toFixed(digits)}/${lng.toFixed(digits)}`;
  }

  /** Go to the address's view. One that shows none of the layer is from some other layer. */
  restore() {
    if (state.at && state.at === this.at) return;
    const [zoom, ...centre] = (state.at ?? "").split("/").map(Number);
    if (centre.length === 2 && [zoom, ...centre].every(Number.isFinite)) {
      this.leaflet.setView(centre, zoom, STILL);
      if (this.leaflet.getBounds().intersects(this.toBounds(this.view.bounds))) return;
    }
    this.fit();
  }

  draw(found = this.found) {
    this.found = found;
    const [route, parameters] = found ?? ["colours"];
    this.imagery.show("imagery", { scene: state.scene });
    this.overlay.show(state.colours === "off" ? null : route, { ...parameters, scene: state.scene });
  }

  fit(box = this.view.bounds, options = {}) {
    this.leaflet.fitBounds(this.toBounds(box), { padding: [24, 24], ...STILL, ...options });
  }

  /** Bring a box into view, large enough to make out, and move no more than that takes. */
  visit(box) {
    if (!box) return;
    const [bounds, zoom] = [this.toBounds(box), this.leaflet.getZoom()];
    const legible = Math.min(this.leaflet.getBoundsZoom(bounds) - 2, this.view.max_zoom);
    if (zoom < legible - 1.5 || !this.leaflet.getBounds().contains(bounds)) {
      this.fit(box, { maxZoom: Math.max(zoom, legible) });
    }
  }

  /** Go to a tile, with its own scene on top, and select it. */
  open(tile, box = tile.box) {
    update({ tile: tile.id, scene: this.view.scenes > 1 ? tile.scene : null }, { isStep: true });
    this.visit(box);
  }

  /** A new set of shapes or markers. The function that is returned replaces its members. */
  group() {
    const group = L.layerGroup().addTo(this.leaflet);
    return (members) => {
      group.clearLayers();
      for (const member of members) group.addLayer(member);
    };
  }

  outline(rings, style) {
    return L.polygon(rings.map((ring) => [ring.map(this.toLatLng)]), { fill: false, interactive: false, ...style });
  }

  /** `content` is an element, and is centred on the point. */
  marker(point, content, onClick, options = {}) {
    const icon = L.divIcon({ className: "marker", html: text("span", "", content), iconSize: [0, 0] });
    return L.marker(this.toLatLng(point), { icon, keyboard: false, ...options }).on("click", onClick);
  }
}
