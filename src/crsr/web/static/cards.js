// How one uploaded image is shown: waiting, described, or failed.

import { button, copy, element, text } from "./dom.js";
import { reporting } from "./failure.js";

function describedCard({ result, bands }) {
  // The one place where markup is inserted: the server's template has escaped its text.
  const card = element("template", { innerHTML: result.card }).content;
  if (bands) card.querySelector(".crsr-name").append(` · bands ${bands}`);
  return card;
}

function bandsForm(entry, retry) {
  const input = element("input", { name: "bands", value: entry.bands ?? "", required: true, autocomplete: "off" });
  const onsubmit = (event) => {
    event.preventDefault();
    retry(input.value.trim());
  };
  const label = element("label", {}, "Bands for red, green and blue ", input);
  return element("form", { onsubmit }, label, text("button", "quiet", "Describe"));
}

function failedCard(entry, retry) {
  const { name, error, file, needsBands, mayPass } = entry;
  return text(
    "div", "slot failed",
    text("p", "faint", name),
    text("p", "sentence", error),
    file && needsBands && bandsForm(entry, retry),
    !file && (needsBands || mayPass) && text("p", "faint", "Add the file again to retry."),
  );
}

/** `retry` takes the bands for this file alone. */
export function cardOf(entry, { retry, remove }) {
  const { name, result, error, file, mayPass, bands } = entry;
  const waiting = text("div", "slot", text("p", "faint", name), text("p", "", "Describing…"));
  return [
    result ? describedCard(entry) : error ? failedCard(entry, retry) : waiting,
    text(
      "div", "actions",
      result && button("quiet copy", reporting(({ target }) => copy(result.record.caption, target)), "Copy caption"),
      error && file && mayPass && button("quiet retry", () => retry(bands), "Retry"),
      button("quiet remove", remove, "Remove"),
    ),
  ];
}
