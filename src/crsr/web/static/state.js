// What the page shows, kept in its address so that a reload, Back and a shared link all restore it.
// The user's actions only `update` it, and each part of the page `watch`es the keys that it shows.
//
//   view       "map" or "describe"          q          the query
//   at         "zoom/latitude/longitude"    threshold  the least probability of a match
//   tile       the selected tile's id       nearest    how many tiles to rank by the query's words
//   scene      the scene that lies on top   colours    "off" hides the tiles' colours

export const state = {};
const watchers = [];

function become(next) {
  const changed = Object.keys({ ...state, ...next }).filter((key) => state[key] !== next[key]);
  for (const key of changed) state[key] = next[key];
  for (const [keys, listener] of watchers) {
    if (keys.some((key) => changed.includes(key))) listener();
  }
}

function readAddress() {
  const [view, query] = location.hash.slice(1).split("?");
  become({ ...Object.fromEntries(new URLSearchParams(query)), view: view || "map" });
}

/** Change some keys; null removes one. `isStep` makes it something that Back undoes. */
export function update(changes, { isStep = false } = {}) {
  const given = Object.entries({ ...state, ...changes }).filter(([, value]) => (value ?? "") !== "");
  const { view, ...rest } = Object.fromEntries(given);
  const hash = `#${view}?${new URLSearchParams(rest)}`.replaceAll("%2F", "/").replace(/\?$/, "");
  if (hash === location.hash) return;
  history[isStep ? "pushState" : "replaceState"](null, "", hash);
  readAddress();
}

/** Call `listener` now, and whenever one of `keys` changes or is announced. */
export function watch(keys, listener) {
  watchers.push([keys, listener]);
  listener();
}

/** Tell those who watch `key` that something outside the address has changed, such as "notes". */
export function announce(key) {
  for (const [keys, listener] of watchers) if (keys.includes(key)) listener();
}

addEventListener("popstate", readAddress);
readAddress();
