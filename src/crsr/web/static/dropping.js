// The files that a user drops, pastes or chooses. Each comes as { name, file }.

import { byId } from "./dom.js";
import { reporting } from "./failure.js";

const named = (files) => [...files].map((file) => ({ name: file.name, file }));
const asked = (method) => new Promise(method);

/** As on the command line, a folder gives its images and passes over its other files. */
async function imagesIn(folder, endings) {
  const reader = folder.createReader();
  const entries = [];
  for (let some; (some = await asked(reader.readEntries.bind(reader))).length; ) entries.push(...some);
  entries.sort((one, other) => one.name.localeCompare(other.name, "en", { numeric: true }));
  const found = entries.filter(({ name }) => !name.startsWith(".")).map(async (entry) => {
    if (entry.isDirectory) return imagesIn(entry, endings);
    if (!endings.some((ending) => entry.name.toLowerCase().endsWith(ending))) return [];
    return { name: entry.fullPath.slice(1), file: await asked(entry.file.bind(entry)) };
  });
  return (await Promise.all(found)).flat();
}

async function filesIn(transfer, endings) {
  // The items can be read only while the event lasts, so nothing is awaited before the last of them.
  const found = [...transfer.items].filter(({ kind }) => kind === "file").map(async (item) => {
    const entry = item.webkitGetAsEntry();
    if (!entry?.isDirectory) return named([item.getAsFile()]);
    const images = await imagesIn(entry, endings);
    return images.length ? images : [{ name: entry.name, error: "there is no image in this folder" }];
  });
  return (await Promise.all(found)).flat();
}

export function onFiles(endings, add) {
  const take = reporting(async (transfer) => add(await filesIn(transfer, endings)));
  byId("files").addEventListener("change", ({ target }) => {
    add(named(target.files));
    target.value = "";
  });
  addEventListener("paste", ({ clipboardData }) => clipboardData.files.length && take(clipboardData));
  for (const type of ["dragover", "dragleave", "drop"]) {
    addEventListener(type, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      document.body.classList.toggle("dragging", type === "dragover");
      if (type === "drop") take(event.dataTransfer);
    });
  }
}
