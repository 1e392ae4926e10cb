// The sections of the selected tile's panel, in their order. Each takes the tile and gives an
// element, or nothing. A layer of another kind adds its own to `SECTIONS`.

import { put } from "./api.js";
import { button, chance, element, text } from "./dom.js";
import { reporting } from "./failure.js";
import { thumbnail, verdicts } from "./marking.js";
import { ask } from "./query.js";
import { announce } from "./state.js";

const LIKELY = 0.5;
const SHOWN_ELSEWHERE = new Set([
  "tile_id", "caption", "confidence", "concepts", "in_domain", "reason", "label", "tags", "source", "date",
  "resolution_m", "valid_fraction",
]);

const titleOf = (name) => String(name).replaceAll("_", " ");

function editor(tile, section, limits) {
  const saveAs = reporting(async (caption) => {
    await put(`map/corrections/${tile.row}`, { caption: caption === tile.caption ? "" : caption });
    section.replaceChildren();
    announce("notes");
  });
  const words = element("textarea", {
    value: tile.correction ?? tile.caption ?? "", rows: 3, maxLength: limits.query_characters, ariaLabel: "The right caption",
  });
  const cancel = () => {
    section.replaceWith((section = caption(tile, limits)));
    section.querySelector("button").focus();
  };
  const form = element("form", {}, words, text(
    "div", "actions",
    text("button", "quiet", "Save"),
    button("quiet", cancel, "Cancel"),
    tile.correction && button("quiet", () => saveAs(""), "Use the model's"),
  ));
  form.onsubmit = (event) => {
    event.preventDefault();
    saveAs(words.value.trim());
  };
  words.onkeydown = (event) => {
    if (event.isComposing || !["Enter", "Escape"].includes(event.key)) return;
    event.preventDefault();
    if (event.key === "Enter") form.requestSubmit();
    else cancel();
  };
  section.replaceChildren(form);
  words.select();
}

function caption(tile, limits) {
  const { confidence, in_domain: inDomain } = tile.values;
  const isRated = typeof confidence === "number" && inDomain !== false;
  const basis = tile.correction
    ? `Corrected by you. The model said: ${tile.caption}`
    : isRated && `${chance(confidence)} chance that this caption is right`;
  const section = text(
    "section", "wording",
    text("p", "caption", tile.correction ?? tile.caption ?? "No caption"),
    text("p", "faint", basis, " ", button("link correct", () => editor(tile, section, limits), "Correct it")),
  );
  return section;
}

const warning = ({ values }) =>
  values.in_domain === false &&
  text("p", "notice", `Out of domain: it is ${values.reason ?? "unlike the imagery that the model knows"}.`);

const question = (tile) =>
  tile.thing && text(
    "section", "question",
    text(
      "p", "",
      text("strong", "", `Does it show “${tile.thing.name}”?`),
      text("span", "faint", tile.thing.mark === null && tile.thing.probability !== null && `${chance(tile.thing.probability)} likely`),
    ),
    verdicts(tile, tile.thing.mark),
  );

function tags(tile) {
  const chip = ([name, probability]) =>
    button(`chip${(probability ?? 1) < LIKELY ? " unlikely" : ""}`, () => ask(titleOf(name)), titleOf(name), probability && ` ${chance(probability)}`);
  return tile.tags.length > 0 && text("p", "chips", ...tile.tags.map(chip));
}

function facts({ values, scene_name: scene }) {
  const resolution = values.resolution_m && `${Number(values.resolution_m.toPrecision(2))} m a pixel`;
  const others = Object.entries(values).filter(([name]) => !SHOWN_ELSEWHERE.has(name));
  const lines = [["label", values.label && titleOf(values.label)], ["scene", scene], ["resolution", resolution], ...others];
  return element("dl", {}, ...lines.filter(([, value]) => (value ?? "") !== "").flatMap(([name, value]) =>
    [element("dt", {}, titleOf(name)), element("dd", {}, String(value))]));
}

export const SECTIONS = [caption, warning, question, tags, thumbnail, facts];
