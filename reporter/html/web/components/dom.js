// DOM helpers. Names from the profile are untrusted, so they are inserted only as text nodes.

/** @param {string} id */
export const getElement = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} id */
export const getInput = (id) => /** @type {HTMLInputElement} */ (getElement(id));

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Element} parent @param {Tag} tag @param {string} [text] @param {string} [className]
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function addElement(parent, tag, text = "", className = "") {
  const element = parent.appendChild(document.createElement(tag));
  if (text) element.textContent = text;
  if (className) element.className = className;
  return element;
}

/** @param {Element} parent @param {string} text @param {() => void} action @param {string} [className] */
export function addButton(parent, text, action, className) {
  const button = addElement(parent, "button", text, className);
  button.addEventListener("click", action);
  return button;
}

/**
 * Rebuilds the children of `element`. If one of its buttons had the focus, the button at the same index gets it.
 * @param {HTMLElement} element
 * @param {() => void} renderContent
 * @param {HTMLElement} fallback Gets the focus if no button remains.
 */
export function replaceContent(element, renderContent, fallback) {
  const focusIndex = [...element.querySelectorAll("button")].findIndex((button) => button === document.activeElement);
  element.replaceChildren();
  renderContent();
  const buttons = element.querySelectorAll("button");
  if (focusIndex >= 0) (buttons[Math.min(focusIndex, buttons.length - 1)] ?? fallback).focus({ preventScroll: true });
}

/**
 * Sets aria-disabled, because the disabled attribute would drop the focus.
 * @param {HTMLElement} button
 * @param {boolean} isEnabled
 */
export const setEnabled = (button, isEnabled) => button.setAttribute("aria-disabled", String(!isEnabled));

/**
 * Calls actions[event.key] on a keydown without modifiers.
 * @param {HTMLElement} element
 * @param {Record<string, () => void>} actions
 */
export function bindKeys(element, actions) {
  element.addEventListener("keydown", (event) => {
    if (!Object.hasOwn(actions, event.key) || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    actions[event.key]();
  });
}

/** Returns a cached lookup of the CSS colour variables, for drawing on a canvas. @returns {(name: string) => string} */
export function createColorLookup() {
  const style = getComputedStyle(document.documentElement);
  /** @type {Record<string, string>} */
  const colorCache = {};
  return (name) => (colorCache[name] ??= style.getPropertyValue(`--${name}`).trim());
}

/** Clears a canvas, scales it by devicePixelRatio, and returns its context. @param {HTMLCanvasElement} canvas
 * @param {number} width @param {number} height */
export function prepareCanvas(canvas, width, height) {
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.scale(devicePixelRatio, devicePixelRatio);
  return context;
}
