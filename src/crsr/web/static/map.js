// The map. The server draws the imagery and the grid, so the page's work does not grow with the
// layer: it holds only the matches. Coordinates are the server's plane, 256 units across, y down.

import * as L from "../leaflet/leaflet-src.esm.js";
import { call } from "./api.js";
import { text } from "./dom.js";
import { showFailure } from "./failure.js";
import { ErasingCanvas, spotlight } from "./spotlight.js";
import { tileDetails } from "./tiles.js";

const PLANE = { ...L.CRS.Simple, transformation: new L.Transformation(1, 0, 1, 0) };
const MATCH = { color: "#fde047", weight: 2, fill: false, interactive: false };
const SELECTED = { ...MATCH, color: "#fff", weight: 3.5 };
const NUMBERED_MATCHES = 10;
const SPECK = 16; // pixels; a scene smaller than this on screen gets a marker
const NAMED_SPECKS = 20;

const toLatLng = ([x, y]) => [y, x];
const toBounds = ([left, top, right, bottom]) => L.latLngBounds([top, left], [bottom, right]);
const toPolygon = (tile, style) => L.polygon(tile.outline.map((ring) => [ring.map(toLatLng)]), style);

export class LayerMap {
  constructor(container, view) {
    const zooms = { minZoom: -1, maxZoom: view.max_zoom };
    this.view = view;
    this.map = L.map(container, {
      ...zooms,
      crs: PLANE,
      zoomSnap: 0.1,
      wheelPxPerZoomLevel: 90,
      renderer: new ErasingCanvas({ padding: 0.5 }),
      attributionControl: false,
    });
    const drawn = { ...zooms, minNativeZoom: 0, bounds: toBounds(view.bounds), updateWhenZooming: false };
    this.imagery = L.tileLayer("map/imagery/{z}/{x}/{y}", { ...drawn, zIndex: 1 });
    this.grid = L.tileLayer("map/grid/{z}/{x}/{y}", { ...drawn, zIndex: 2 });
    this.matches = L.layerGroup();
    this.selection = L.layerGroup();
    this.specks = L.layerGroup();
    for (const layer of [this.imagery, this.grid, this.matches, this.selection, this.specks]) layer.addTo(this.map);

    this.map.on("click", ({ latlng }) => this.selectAt(latlng).catch(showFailure));
    this.map.on("popupclose", () => this.mark(null));
    this.map.on("zoomend", () => this.markSpecks());
    this.show();
    new ResizeObserver(() => container.clientWidth && this.map.invalidateSize()).observe(container);
  }

  onImageryLoaded(listener) {
    this.imagery.on("load", listener);
  }

  onSelect(listener) {
    this.map.on("select", ({ tile }) => listener(tile));
  }

  show(bounds = this.view.bounds) {
    this.map.fitBounds(toBounds(bounds), { padding: [12, 12] });
  }

  showGrid(shown) {
    this.map[shown ? "addLayer" : "removeLayer"](this.grid);
  }

  markSpecks() {
    const scale = 2 ** this.map.getZoom();
    this.specks.clearLayers();
    for (const { name, bounds } of this.view.scenes) {
      if (Math.max(bounds[2] - bounds[0], bounds[3] - bounds[1]) * scale >= SPECK) continue;
      const label = this.view.scenes.length <= NAMED_SPECKS && text("span", "", name);
      const icon = L.divIcon({ className: "speck", html: label });
      L.marker(toBounds(bounds).getCenter(), { title: name, icon })
        .on("click", () => this.show(bounds))
        .addTo(this.specks);
    }
  }

  light(hits) {
    this.map.closePopup();
    this.matches.clearLayers();
    const outlines = hits.filter((hit) => hit.outline.length).map((hit) => toPolygon(hit, MATCH));
    if (!outlines.length) return;
    spotlight(toBounds(this.view.bounds).pad(0.1), outlines).addTo(this.matches);
    const area = L.featureGroup(outlines).addTo(this.matches).getBounds();
    hits.slice(0, NUMBERED_MATCHES).forEach((hit, index) => hit.outline.length && this.pin(hit, index + 1));
    if (this.map.getBounds().contains(area)) return;
    this.map.fitBounds(area, { padding: [40, 40], maxZoom: this.map.getZoom(), animate: false });
  }

  pin(hit, rank) {
    const icon = L.divIcon({ className: "pin", html: text("span", "rank", String(rank)), iconSize: null });
    const topLeft = toPolygon(hit).getBounds().getSouthWest();
    L.marker(topLeft, { icon, keyboard: false, zIndexOffset: 1000 * (NUMBERED_MATCHES - rank) })
      .on("click", () => this.visit(hit))
      .addTo(this.matches);
  }

  /** Bring a tile into view, large enough to make out, and open its caption. */
  visit(tile) {
    if (!tile.outline.length) return;
    const bounds = toPolygon(tile).getBounds();
    const legible = this.map.getBoundsZoom(bounds) - 3.5;
    if (this.map.getZoom() < legible || !this.map.getBounds().contains(bounds)) {
      this.map.setView(bounds.getCenter(), Math.max(this.map.getZoom(), legible + 1.5), { animate: false });
    }
    this.select(tile);
  }

  async selectAt({ lat: y, lng: x }) {
    const tile = await call("map/tile", { x, y });
    if (tile) this.select(tile);
  }

  select(tile) {
    const bounds = toPolygon(tile).getBounds();
    const topEdge = [Math.max(bounds.getSouth(), this.map.getBounds().getSouth()), bounds.getCenter().lng];
    this.map.openPopup(tileDetails(tile), topEdge, { minWidth: 260, maxWidth: 300, offset: [0, 4], autoPanPadding: [16, 16] });
    this.mark(tile);
  }

  mark(tile) {
    this.selection.clearLayers();
    if (tile) toPolygon(tile, SELECTED).addTo(this.selection);
    this.map.fire("select", { tile });
  }
}
