// Zoom and search for the flame graph of svg.c. All data is read from the SVG DOM.
"use strict";
(() => {
  // In pixels, as in svg.c.
  const MARGIN = 10;
  const GRAPH_WIDTH = 1180;
  const LABEL_INSET = 3;
  const CHARACTER_WIDTH = 6.7;
  const MIN_LABEL_LENGTH = 8;
  // Coordinates are rounded, so adjacent edges may differ by this many pixels.
  const ROUNDING_TOLERANCE = 0.001;

  /**
   * A frame and its unzoomed geometry.
   * @typedef {object} Frame
   * @property {Element} group
   * @property {Element} rectangle
   * @property {Element} label
   * @property {string} name
   * @property {string} initialLabel
   * @property {number} x
   * @property {number} width
   */

  /**
   * @param {Element} group
   * @returns {Frame}
   */
  function readFrame(group) {
    const [tooltip, rectangle, label] = group.children;
    const [x, width] = ["x", "width"].map((name) => Number(rectangle.getAttribute(name)));
    const name = (tooltip.textContent ?? "").split("\n")[0];
    return { group, rectangle, label, name, initialLabel: label.textContent ?? "", x, width };
  }

  /**
   * @param {string} name
   * @param {number} width
   * @returns {string}
   */
  function truncateLabel(name, width) {
    const maxLength = Math.floor((width - 2 * LABEL_INSET) / CHARACTER_WIDTH);
    const characters = [...name];
    if (maxLength < Math.min(characters.length, MIN_LABEL_LENGTH)) return "";
    return characters.length <= maxLength ? name : `${characters.slice(0, maxLength - 1).join("")}…`;
  }

  /**
   * @param {Frame} frame
   * @param {number} x
   * @param {number} width
   * @param {string} label
   */
  function positionFrame(frame, x, width, label) {
    frame.group.setAttribute("display", width > 0 ? "inline" : "none");
    frame.rectangle.setAttribute("x", String(x));
    frame.rectangle.setAttribute("width", String(width));
    frame.label.setAttribute("x", String(x + LABEL_INSET));
    frame.label.textContent = label;
  }

  /** @param {Frame[]} frames */
  function zoomOut(frames) {
    for (const frame of frames) positionFrame(frame, frame.x, frame.width, frame.initialLabel);
  }

  /**
   * @param {Frame[]} frames
   * @param {Frame} target
   */
  function zoomIn(frames, target) {
    const scale = GRAPH_WIDTH / target.width;
    for (const frame of frames) {
      const left = Math.max(frame.x, target.x);
      const overlap = Math.min(frame.x + frame.width, target.x + target.width) - left;
      const width = overlap > ROUNDING_TOLERANCE ? overlap * scale : 0;
      positionFrame(frame, MARGIN + (left - target.x) * scale, width, truncateLabel(frame.name, width));
    }
  }

  /**
   * The percentage of the root's width that the matches cover. Nested matches count once.
   * @param {Frame[]} matches
   * @param {Frame} root
   * @returns {string}
   */
  function formatMatchedPercent(matches, root) {
    let coveredWidth = 0;
    let rightEdge = 0;
    for (const { x, width } of matches.sort((a, b) => a.x - b.x)) {
      coveredWidth += Math.max(x + width - Math.max(x, rightEdge), 0);
      rightEdge = Math.max(rightEdge, x + width);
    }
    return `${(root.width ? (100 * coveredWidth) / root.width : 0).toFixed(1)}%`;
  }

  const graphs = [...document.querySelectorAll(".graph")].map((graph) => [...graph.children].map(readFrame));
  const searchButton = /** @type {Element} */ (document.getElementById("search"));
  const matchStatus = /** @type {Element} */ (document.getElementById("matched"));

  /** @param {string} text */
  function searchFrames(text) {
    const query = text.toLowerCase();
    const percentages = graphs.map(([root, ...frames]) => {
      const matches = frames.filter((frame) => query && frame.name.toLowerCase().includes(query));
      for (const frame of frames) frame.group.classList.remove("match");
      for (const frame of matches) frame.group.classList.add("match");
      return formatMatchedPercent(matches, root);
    });
    matchStatus.textContent = query ? `Drawn frames that match: ${percentages.join(" of new, ")}` : "";
    if (query && graphs.length > 1) matchStatus.textContent += " of old";
  }

  function promptForSearch() {
    const text = prompt("Find frames whose name contains");
    if (text !== null) searchFrames(text);
  }

  for (const frames of graphs) {
    for (const frame of frames) {
      frame.group.addEventListener("click", () => (frame === frames[0] ? zoomOut(frames) : zoomIn(frames, frame)));
    }
  }
  searchButton.textContent = "Click a frame to zoom | Esc to reset | / or click here to search";
  searchButton.addEventListener("click", promptForSearch);
  document.addEventListener("keydown", (event) => {
    if (event.key === "/") {
      event.preventDefault();
      promptForSearch();
    } else if (event.key === "Escape") {
      graphs.forEach(zoomOut);
      searchFrames("");
    }
  });
})();
