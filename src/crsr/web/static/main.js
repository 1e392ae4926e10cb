// Starts the page, and switches between its two views.

import { call } from "./api.js";
import { byId } from "./dom.js";
import { clearFailure, showFailure } from "./failure.js";
import { state, update, watch } from "./state.js";
import { startUploads } from "./uploads.js";

const failToStart = (error) => showFailure(error, ["Reload", () => location.reload()]);

async function start() {
  const health = await call("health");
  byId("model").textContent = `model: ${health.model}`;
  document.querySelector('[href="#map"]').hidden = !health.layer;
  const links = [...document.querySelectorAll("nav a")].map((link) => [link.hash.slice(1), link]);
  const showView = (view) => update({ view }, { isStep: true });
  for (const [view, link] of links) {
    link.onclick = (event) => {
      event.preventDefault();
      clearFailure();
      showView(view);
    };
  }

  let layerView;
  watch(["view"], () => {
    const shown = health.layer && state.view !== "describe" ? "map" : "describe";
    for (const [view, link] of links) {
      link.ariaCurrent = view === shown ? "page" : null;
      byId(`${view}-view`).hidden = view !== shown;
    }
    if (shown === "map") {
      layerView ??= import("./layer.js").then(({ startLayer }) => startLayer(health.limits)).catch(failToStart);
    }
  });
  await startUploads(health.limits, () => showView("describe"));
}

start().catch(failToStart);
