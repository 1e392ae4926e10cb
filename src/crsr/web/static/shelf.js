// Keeps results in the browser, so that a reload does not erase them.

import { showFailure } from "./failure.js";

const STORE = "results";
const outcome = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
let database;

async function use(action) {
  try {
    database ??= outcome(Object.assign(indexedDB.open("crsr"), {
      onupgradeneeded: ({ target }) => target.result.createObjectStore(STORE, { keyPath: "id" }),
    }));
    return await outcome(action((await database).transaction(STORE, "readwrite").objectStore(STORE)));
  } catch {
    showFailure(new Error("This browser will not keep the captions. Download them before you leave."));
    return [];
  }
}

export const shelf = {
  /** In the order of their ids. */
  all: () => use((store) => store.getAll()),
  put: (value) => use((store) => store.put(value)),
  remove: (id) => use((store) => store.delete(id)),
};
