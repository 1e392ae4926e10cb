// The bar that says what has gone wrong. A message goes when the user next does something that works.

import { byId } from "./dom.js";

const ANOTHER_LAYER = 409;
const [message, remedyButton, closeButton] = byId("failure").children;
let shown = null;

/** `remedy` is a button's title and what it does. */
export function showFailure(error, remedy = null) {
  if (error.name === "AbortError") return;
  if (error.status === ANOTHER_LAYER) remedy = ["Reload", () => location.replace(location.pathname)];
  shown = error;
  message.textContent = error.message;
  Object.assign(remedyButton, { hidden: !remedy, textContent: remedy?.[0], onclick: remedy?.[1] });
  byId("failure").hidden = false;
}

/** Take down the message, or with an argument only that one. */
export function clearFailure(error = shown) {
  if (error === shown) byId("failure").hidden = true;
}

/** Wrap something that the user does, so that the bar follows its outcome. */
export const reporting = (action) => async (...values) => {
  const earlier = shown;
  try {
    await action(...values);
    clearFailure(earlier);
  } catch (error) {
    showFailure(error);
  }
};

closeButton.onclick = () => clearFailure();
