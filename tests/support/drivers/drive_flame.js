// Appended to an SVG flame graph, this script sends it user input, and records the results in the data-results attribute.
/* global window, document, KeyboardEvent, MouseEvent */
"use strict";
(() => {
  const groups = [...document.querySelectorAll(".graph g")];

  /** @returns {string} The label and width of each visible frame. */
  function describeVisibleFrames() {
    const visibleGroups = groups.filter((group) => group.getAttribute("display") !== "none");
    const getWidth = (/** @type {Element} */ group) => Math.round(Number(group.children[1].getAttribute("width")));
    return visibleGroups.map((group) => `${group.children[2].textContent}=${getWidth(group)}`).join(" ");
  }

  /** @param {string} key */
  function pressKey(key) {
    document.dispatchEvent(new KeyboardEvent("keydown", { key }));
  }

  groups.find((group) => group.children[2].textContent === "parse").dispatchEvent(new MouseEvent("click"));
  const results = [describeVisibleFrames()];
  pressKey("Escape");
  results.push(describeVisibleFrames());
  window.prompt = () => "PARSE";
  pressKey("/");
  results.push(document.getElementById("matched").textContent);
  document.documentElement.setAttribute("data-results", results.join("; "));
})();
