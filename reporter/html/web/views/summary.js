// The Summary view, which covers the entire recording.
import { addElement, getElement } from "../components/dom.js";
import { formatValue } from "../components/format.js";
/** @import {Entry, PageData} from "../model/data.js" */

export const QUALITY_SECTION = "Data Quality";

/** @param {Entry[]} entries @returns {Entry[]} */
export const flattenEntries = (entries) => entries.flatMap((entry) => [entry, ...flattenEntries(entry.children ?? [])]);

/** @param {PageData} data @returns {Entry[][]} */
export function getSectionsBySide({ summary, results }) {
  if (results.length === 1) return [summary];
  return summary.filter(({ name }) => /^Result \d$/.test(name)).map(({ children }) => children ?? []);
}

/** @param {HTMLElement} parent @param {Entry} section @param {string} prefix */
function addSection(parent, section, prefix) {
  const container = addElement(parent, "section");
  addElement(container, "h3", prefix + (section.value === undefined ? section.name : "Time"));
  const list = addElement(container, "dl");
  for (const { name, value, unit } of flattenEntries([section])) {
    // These entries are displayed as notices.
    if (value === undefined || name === "Loss" || name === "Warning") continue;
    addElement(list, "dt", name === "Name" ? "CPU" : name);
    addElement(list, "dd", formatValue(value, unit));
  }
  if (!section.columns) return;
  const table = addElement(container, "table");
  const head = addElement(table, "tr");
  section.headings?.forEach((title, i) => addElement(head, "th", title, i ? "number" : ""));
  for (const row of section.rows ?? []) {
    const rowElement = addElement(table, "tr");
    section.columns.forEach((title, i) =>
      addElement(
        rowElement,
        "td",
        formatValue(row[title], Number.isInteger(row[title]) ? "" : "number"),
        i ? "number" : "",
      ),
    );
  }
}

/** @param {PageData} data */
export function renderSummary(data) {
  const view = getElement("view-summary");
  const binWidthText = data.bins.width >= 1e9 ? `${data.bins.width / 1e9} s` : `${data.bins.width / 1e6} ms`;
  addElement(
    addElement(view, "div", "", "bar"),
    "span",
    `These figures do not follow the selection. Times are kept in bins of ${binWidthText}.`,
    "muted",
  );
  const cards = Object.assign(addElement(view, "div", "", "cards"), { tabIndex: 0 });
  getSectionsBySide(data).forEach((sections, side) => {
    for (const section of sections) addSection(cards, section, data.results.length > 1 ? ["New: ", "Old: "][side] : "");
  });
}
