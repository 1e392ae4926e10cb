// The view that describes images: a queue of files, and what can be done with their captions.
// An entry has an `id`, a `name`, and in time a `result` or an `error`.

import { call } from "./api.js";
import { cardOf } from "./cards.js";
import { byId, copy, count, save, text } from "./dom.js";
import { onFiles } from "./dropping.js";
import { reporting } from "./failure.js";
import { shelf } from "./shelf.js";

// Enough to fill a batch, while leaving some of the browser's six connections to the map.
const AT_ONCE = 4;
const INTERRUPTED = { error: "the page was closed before this was described", mayPass: true };

let entries = [];
let waiting = [];
let running = 0;
/** The entries that have been added or retried since the queue was last empty. */
let batch = new Set();
let limits;

const results = () => entries.flatMap(({ result }) => result ?? []);
const retriable = () => entries.filter(({ error, file, mayPass }) => error && file && mayPass);
const isSettled = ({ result, error }) => Boolean(result || error);

function showProgress() {
  const [settled, described] = [[...batch].filter(isSettled).length, results().length];
  const failed = entries.filter(({ error }) => error).length;
  const isBusy = settled < batch.size;
  byId("batch").hidden = !entries.length;
  byId("batch-status").textContent = [
    isBusy ? `Describing ${settled + 1} of ${batch.size}` : count(described, "caption"),
    failed && `${failed} failed`,
  ].filter(Boolean).join(" · ");
  Object.assign(byId("batch-progress"), { hidden: !isBusy, max: batch.size || 1, value: settled });
  byId("retry-all").hidden = !retriable().length;
  for (const id of ["copy-all", "save-csv", "save-jsonl"]) byId(id).disabled = !described;
  if (!isBusy) batch = new Set();
}

function draw(entry) {
  const retry = (bands) => enqueue([Object.assign(entry, { bands })]);
  entry.node ??= text("div", "entry");
  entry.node.replaceChildren(...cardOf(entry, { retry, remove: () => remove([entry]) }));
  return entry.node;
}

function keep(entry) {
  const { node, file, ...kept } = entry;
  shelf.put(isSettled(entry) ? kept : { ...kept, ...INTERRUPTED });
}

function remove(gone) {
  const isGone = new Set(gone);
  [entries, waiting] = [entries, waiting].map((list) => list.filter((entry) => !isGone.has(entry)));
  for (const entry of gone) {
    batch.delete(entry);
    entry.node.remove();
    shelf.remove(entry.id);
  }
  showProgress();
}

async function describe({ name, file, bands }) {
  if (file.size > limits.upload_bytes) {
    return { error: `larger than ${limits.upload_bytes / 2 ** 20} MiB; use crsr map for a whole scene` };
  }
  // Read first, or a file that has moved would look like a server that is down.
  const content = await file.arrayBuffer().catch(() => null);
  if (!content) return { error: "the browser cannot read this file; add it again" };
  const body = new FormData();
  body.append("image", new Blob([content]), name);
  try {
    const parameters = { explain: true, card: true, csv: true, bands, layer: null };
    const { card, csv, explanation, ...record } = await call("api/caption", parameters, { method: "POST", body });
    return { result: { card, csv, record }, file: null };
  } catch ({ message, status, needs_bands: needsBands }) {
    // A file that was refused would only be refused again.
    const mayPass = !needsBands && status !== 400 && status !== 413;
    return { error: message.replace(`${name}: `, ""), needsBands, mayPass };
  }
}

async function work() {
  running += 1;
  while (waiting.length) {
    const entry = waiting.shift();
    Object.assign(entry, await describe(entry));
    if (!entry.node.isConnected) continue; // It was removed meanwhile.
    draw(entry);
    keep(entry);
    showProgress();
  }
  running -= 1;
}

function enqueue(chosen) {
  for (const entry of chosen) {
    if (entry.file) waiting.push(Object.assign(entry, { error: null }));
    batch.add(entry);
    draw(entry);
    keep(entry);
  }
  showProgress();
  while (running < AT_ONCE && waiting.length) work();
}

function add(files, showView) {
  if (!files.length) return;
  showView();
  const now = Date.now();
  const added = files.map((file, index) => ({ ...file, id: [-now, index] })); // The newest batch first.
  entries.unshift(...added);
  byId("cards").prepend(...added.map(draw));
  enqueue(added);
  byId("describe-view").scrollTop = 0;
  added[0].node.scrollIntoView({ block: "nearest" });
}

function listing() {
  // Cards that were kept from another model may have other columns, and so a header of their own.
  const headerOf = (result) => result?.csv.slice(0, result.csv.indexOf("\n") + 1);
  return results().map((result, index, all) =>
    headerOf(result) === headerOf(all[index - 1]) ? result.csv.slice(headerOf(result).length) : result.csv);
}

export async function startUploads(statedLimits, showView) {
  limits = statedLimits;
  byId("upload-limit").textContent = `JPEG, PNG, GeoTIFF and more, up to ${limits.upload_bytes / 2 ** 20} MiB each`;
  const records = () => results().map(({ record }) => record);
  byId("retry-all").onclick = () => enqueue(retriable());
  byId("clear-all").onclick = () => remove(entries);
  byId("copy-all").onclick = reporting(({ target }) =>
    copy(records().map(({ image, caption }) => `${image}: ${caption}`).join("\n"), target));
  byId("save-csv").onclick = () => save(new Blob(listing(), { type: "text/csv" }), "captions.csv");
  byId("save-jsonl").onclick = () =>
    save(new Blob(records().map((record) => `${JSON.stringify(record)}\n`)), "captions.jsonl");
  const earlier = shelf.all();
  onFiles(limits.image_endings, (files) => add(files, showView));
  const kept = await earlier;
  entries.push(...kept);
  byId("cards").append(...kept.map(draw));
  showProgress();
}
