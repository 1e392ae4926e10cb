// Building the page. Strings become text nodes, so names and queries are never read as markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

export const text = (tag, className, ...children) => element(tag, { className }, ...children);

export const button = (className, onclick, ...children) =>
  element("button", { type: "button", className, onclick }, ...children);

export const count = (number, one, many = `${one}s`) =>
  `${number.toLocaleString("en")} ${number === 1 ? one : many}`;

export const percent = (fraction) => `${Math.round(100 * fraction)}%`;

/** A model is never quite certain, so its chances do not round up to that. */
export const chance = (probability) => percent(Math.min(probability, 0.99));

export function save(blob, name) {
  const href = URL.createObjectURL(blob);
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** Copy some words, and say so for a moment on the button that was pressed. */
export async function copy(words, pressed) {
  if (navigator.clipboard) {
    await navigator.clipboard.writeText(words);
  } else {
    // Browsers offer that only to localhost and HTTPS.
    document.addEventListener("copy", (event) => {
      event.clipboardData.setData("text/plain", words);
      event.preventDefault();
    }, { once: true });
    document.execCommand("copy");
  }
  pressed.dataset.title ??= pressed.textContent;
  pressed.textContent = "Copied";
  setTimeout(() => (pressed.textContent = pressed.dataset.title), 1500);
}
