// The tooltip that follows the pointer.
import { addElement, getElement } from "./dom.js";

const TOOLTIP_OFFSET_PIXELS = 14;

/** @param {MouseEvent} event @param {string} title @param {string} text */
export function showTooltip({ clientX, clientY }, title, text) {
  const tooltip = getElement("tooltip");
  tooltip.replaceChildren();
  addElement(tooltip, "div", title, "label");
  addElement(tooltip, "div", text, "muted");
  tooltip.hidden = false;
  const isBelow = clientY + TOOLTIP_OFFSET_PIXELS + tooltip.offsetHeight < innerHeight;
  const x = Math.max(
    Math.min(clientX + TOOLTIP_OFFSET_PIXELS, document.documentElement.clientWidth - tooltip.offsetWidth - 4),
    0,
  );
  tooltip.style.translate = `${x}px ${isBelow ? clientY + TOOLTIP_OFFSET_PIXELS : clientY - TOOLTIP_OFFSET_PIXELS - tooltip.offsetHeight}px`;
}

export function hideTooltip() {
  getElement("tooltip").hidden = true;
}
