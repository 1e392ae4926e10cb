// Starts the page, and switches between its two views.

import { call } from "./api.js";
import { byId } from "./dom.js";
import { showFailure } from "./failure.js";
import { startUploads } from "./uploads.js";

async function start() {
  const health = await call("health");
  byId("model").textContent = `model: ${health.model}`;
  document.querySelector('[href="#map"]').hidden = !health.layer;

  let layerView;
  function showView() {
    const view = health.layer && location.hash !== "#describe" ? "map" : "describe";
    for (const link of document.querySelectorAll("nav a")) {
      const shown = link.hash === `#${view}`;
      link.ariaCurrent = shown ? "page" : null;
      byId(`${link.hash.slice(1)}-view`).hidden = !shown;
    }
    // The map measures its container, so it is made only once that is on show.
    if (view === "map") {
      layerView ??= import("./layer.js").then(({ startLayer }) => startLayer(health.limits)).catch(showFailure);
    }
  }
  addEventListener("hashchange", showView);
  showView();
  startUploads(health.limits, () => {
    location.hash = "describe";
    showView();
  });
}

start().catch(showFailure);
