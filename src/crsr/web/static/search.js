// The query box, the list of matches and their downloads.

import { address, call } from "./api.js";
import { byId, count, element, text } from "./dom.js";
import { hitSummary } from "./tiles.js";

const FORMAT_NAMES = { gpkg: "GeoPackage", geojson: "GeoJSON", parquet: "GeoParquet", fgb: "FlatGeobuf", kml: "KML", csv: "CSV" };

export function startSearch(layer, map, limits) {
  const form = byId("search");
  const { q: box, top } = form.elements;
  const links = layer.formats.map((format) => [format, text("a", "", FORMAT_NAMES[format])]);
  let pending;

  function hitItem(hit, index) {
    const button = hitSummary(hit, index + 1);
    button.dataset.row = hit.row;
    button.addEventListener("click", () => map.visit(hit));
    return element("li", {}, button);
  }

  function showHits(hits, status) {
    byId("search-status").textContent = status;
    byId("hits").replaceChildren(...hits.map(hitItem));
    byId("hits").parentNode.scrollTop = 0;
    byId("suggestions").hidden = hits.length > 0;
    byId("downloads").hidden = hits.length === 0;
    map.light(hits);
  }

  async function search() {
    pending?.abort();
    const { signal } = (pending = new AbortController());
    const parameters = { q: box.value.trim(), top: top.value };
    if (!parameters.q) return showHits([], "");
    byId("search-status").textContent = "Searching…";
    try {
      const hits = await call("api/search", parameters, { signal });
      for (const [format, link] of links) {
        Object.assign(link, { href: address("api/search/download", { ...parameters, format }), download: "" });
      }
      showHits(hits, `${count(hits.length, "nearest tile")}, best first`);
    } catch (error) {
      if (!signal.aborted) showHits([], error.message);
    }
  }

  function suggestion(concept) {
    const onclick = () => {
      box.value = concept;
      search();
    };
    return element("button", { className: "chip", onclick }, concept);
  }

  box.maxLength = limits.query_characters;
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    search();
  });
  box.addEventListener("input", () => box.value || search());
  top.addEventListener("change", search);
  map.onSelect((tile) => {
    for (const button of byId("hits").querySelectorAll("button")) {
      button.ariaCurrent = Number(button.dataset.row) === tile?.row ? "true" : null;
      if (button.ariaCurrent) button.scrollIntoView({ block: "nearest" });
    }
  });
  byId("downloads").append(...links.map(([, link]) => link));
  byId("suggestions").append(
    text("p", "faint", "Click a tile for its caption, or search in your own words. Common in this layer:"),
    text("p", "chips", ...layer.concepts.map(suggestion)),
  );
  for (const control of form.elements) control.disabled = false;
  box.focus();
}
