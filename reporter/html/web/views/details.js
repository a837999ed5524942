// The side panel: details of the selected function or, without one, the hottest functions.
import { createLiteralPattern } from "../model/patterns.js";
import { OMITTED_FRAMES, ROOT } from "../model/profile.js";
import { addName, getSideTag } from "../components/columns.js";
import { addElement, addButton, getElement, replaceContent } from "../components/dom.js";
import { formatPercent, formatSides } from "../components/format.js";
import { isBottomUp } from "../store.js";
import { findHottestFunctions, getDisplayedFunction } from "./function.js";
/** @import {Store} from "../store.js" */

const HOTSPOT_COUNT = 8;

/** @param {Store} store @param {HTMLElement} panel */
function renderHottestFunctions(store, panel) {
  const { selection } = store;
  const functions = findHottestFunctions(selection, HOTSPOT_COUNT);
  if (functions.length)
    addElement(panel, "h2", `Hottest, by their own ${selection.title}${store.profile.isComparison ? " in New" : ""}`);
  for (const func of functions) {
    const button = addButton(panel, "", () => store.updateState({ func, path: [] }, "select"), "hotspot-link");
    addName(selection, button, func);
    addElement(button, "span", formatPercent(selection, selection.weights[0].functionSelf[func]), "number");
  }
}

/** Without clipboard permission, the name is only selected. @param {HTMLElement} name
 * @param {HTMLElement} button */
async function copyName(name, button) {
  getSelection()?.selectAllChildren(name);
  const isCopied = await navigator.clipboard?.writeText(name.textContent ?? "").then(
    () => true,
    () => false,
  );
  button.textContent = isCopied ? "Copied" : "Selected";
}

/** @param {Store} store @param {number} func @returns {string[]} */
function getNotes({ profile, selectedNode, state, selection }, func) {
  const { truncatedPercent, truncationReason, isTruncatedRoot } = profile.functions;
  const notes = [];
  if (func === OMITTED_FRAMES)
    notes.push("It stands for the callers that this page had no room for. Every sample still counts.");
  if (truncatedPercent[func] || isTruncatedRoot[func]) {
    const truncationText = truncatedPercent[func]
      ? `${truncatedPercent[func]}% of its own samples have stacks that are cut short`
      : "Some stacks are cut short here";
    notes.push(
      `${truncationText}, so their real callers are missing. For whole stacks: ${profile.data.remedies[truncationReason[func] || 1]}.`,
    );
  }
  const sideTag =
    selectedNode && state.view !== "hotspots" && state.view !== "function" ? getSideTag(selectedNode.total) : "";
  if (sideTag && selection.weights.every((sums) => sums.functionTotal[func] > 0)) {
    notes.push(`This path is ${sideTag}, but both results have the function. Total compares it over all its paths.`);
  }
  return notes;
}

/** @param {Store} store @param {number} func @returns {string[][]} Pairs of a title and a text. */
function getProperties({ profile: { functions, data }, selection, selectedNode, state }, func) {
  /** @param {"functionSelf" | "functionTotal"} sumKind */
  const formatSum = (sumKind) =>
    (selection.isLowerBound(func, sumKind === "functionTotal") ? "\u2265 " : "") +
    formatSides(
      selection,
      selection.weights.map((sums) => sums[sumKind][func]),
    );
  const isInTree = selectedNode && !["hotspots", "function"].includes(state.view);
  return [
    [isBottomUp(state) ? "These callers" : "This path", isInTree ? formatSides(selection, selectedNode.total) : ""],
    ["Total", formatSum("functionTotal")],
    ["Self", formatSum("functionSelf")],
    [data.grouping.groupTitle || data.grouping.rowTitle, functions.group[func]],
    ["Module", functions.modulePath[func] || functions.module[func]],
    ["Source file", functions.filePath[func]],
    ["Address", functions.address[func] === "0" || functions.address[func] === "0x0" ? "" : functions.address[func]],
  ].filter(([, text]) => text);
}

/** @param {Store} store @param {HTMLElement} toolbar @param {number} func */
function addActions(store, toolbar, func) {
  const { state, selectedNode, profile } = store;
  const { fullName, module } = profile.functions;
  /** @param {string} pattern */
  const addHidePattern = (pattern) =>
    store.updateState({ hidden: [...new Set([...state.hidden, pattern])], func: ROOT, path: [], zoom: [] });
  if (state.view === "flame" && selectedNode)
    addButton(toolbar, "Zoom to it", () => store.selectNode(selectedNode, { zoom: selectedNode.path }));
  if (state.view !== "function") addButton(toolbar, "Callers and lines", () => store.updateState({ view: "function" }));
  if (func === OMITTED_FRAMES || profile.isGroup(func)) return;
  addButton(toolbar, "Hide it", () => addHidePattern(createLiteralPattern("function", fullName[func])));
  if (module[func])
    addButton(toolbar, "Hide its module", () => addHidePattern(createLiteralPattern("module", module[func])));
}

/** @param {Store} store @param {HTMLElement} panel @param {number} func */
function renderFunctionDetails(store, panel, func) {
  const toolbar = addElement(panel, "div", "", "heading");
  addElement(toolbar, "h2", "Chosen");
  const name = Object.assign(addElement(panel, "code", store.profile.functions.fullName[func]), {
    id: "full-name",
    tabIndex: 0,
  });
  const copyButton = addButton(toolbar, "Copy name", () => copyName(name, copyButton));
  const list = addElement(panel, "dl");
  for (const [title, text] of getProperties(store, func)) {
    addElement(list, "dt", title);
    addElement(list, "dd", text);
  }
  for (const noteText of getNotes(store, func)) addElement(panel, "p", noteText, "detail-note");
  addActions(store, addElement(panel, "div", "", "actions"), func);
}

/** @param {Store} store */
export function updateDetails(store) {
  const panel = getElement("details");
  const func = getDisplayedFunction(store);
  panel.hidden = store.state.view === "summary";
  replaceContent(
    panel,
    () => (func === ROOT ? renderHottestFunctions(store, panel) : renderFunctionDetails(store, panel, func)),
    getElement(`tab-${store.state.view}`),
  );
  getElement("live-region").textContent =
    func === ROOT ? "" : `${store.profile.functions.label[func]}, ${getProperties(store, func)[0][1]}`;
}
