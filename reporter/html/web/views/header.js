// The parts that are independent of the selection: the title, overall metrics, diff summary and notices.
import { addElement, addButton, getElement } from "../components/dom.js";
import { formatCount, joinWithDots, formatValue } from "../components/format.js";
import { truncateLabel } from "./flame_painter.js";
import { flattenEntries, QUALITY_SECTION, getSectionsBySide } from "./summary.js";
/** @import {Changes, PageData, DiffSummary} from "../model/data.js" */
/** @import {Store} from "../store.js" */

const METRIC_LABELS = {
  "Elapsed Time": "Elapsed",
  "CPU Time": "CPU time",
  "Wait Time": "Waiting",
  "Average CPU Usage": "CPUs busy",
  "Total Thread Count": "Threads",
  Samples: "Samples",
};
const MAX_CHANGE_NAME_LENGTH = 60;
const COLLAPSED_NOTICE_COUNT = 2;

/** @param {PageData} data */
function renderTitle(data) {
  const sides = getSectionsBySide(data).map(flattenEntries);
  /** @param {string} name */
  const findEntries = (name) => sides.map((entries) => entries.find((entry) => entry.name === name));
  document.title = `${data.title} - afterprof`;
  getElement("title").textContent = data.title;
  getElement("subtitle").textContent = joinWithDots([
    sides.length > 1 && `New: ${data.results[0]} \u00b7 Old: ${data.results[1]}`,
    ...["Computer Name", "Collection start time"].map((name) => findEntries(name)[0]?.value),
    data.options.join(" "),
  ]);
  for (const [name, label] of Object.entries(METRIC_LABELS)) {
    const [newEntry, oldEntry] = findEntries(name);
    if (!newEntry) continue;
    const metricElement = addElement(getElement("metrics"), "div");
    addElement(metricElement, "dt", label);
    addElement(metricElement, "dd", formatValue(newEntry.value, newEntry.unit));
    if (oldEntry) addElement(metricElement, "dd", `old ${formatValue(oldEntry.value, oldEntry.unit)}`, "old");
  }
}

/** @param {Store} store @param {HTMLElement} parent @param {Changes} changes @param {string} kind */
function renderChanges(store, parent, { title, rows, leftOut: omittedCount }, kind) {
  if (!rows.length) return;
  const { functions } = store.profile;
  const container = addElement(parent, "div");
  addElement(
    container,
    "h3",
    title + (omittedCount ? `, the largest ${rows.length} of ${rows.length + omittedCount}` : ""),
  );
  for (const { name, module, difference, percent, share: percentText, note } of rows) {
    const matchingIds = functions.name.flatMap((functionName, id) =>
      functionName === name && (!module || functions.module[id] === module) ? [id] : [],
    );
    // A name with several overloads is ambiguous, so a click searches for it instead.
    const func = matchingIds.length === 1 ? matchingIds[0] : 0;
    const rowButton = addButton(
      container,
      "",
      () => store.updateState(func ? { func, path: [] } : { search: name, view: "hotspots" }),
      "change",
    );
    rowButton.title = joinWithDots([module, percentText]);
    const nameElement = addElement(rowButton, "span");
    addElement(
      nameElement,
      "span",
      func ? functions.label[func] : truncateLabel(name, MAX_CHANGE_NAME_LENGTH),
      "label",
    );
    if (note) addElement(nameElement, "span", note, "note");
    addElement(rowButton, "span", difference, `number ${kind}`);
    addElement(rowButton, "span", percent, "number muted");
  }
}

/** @param {Store} store @param {DiffSummary} diffSummary */
function renderDiffSummary(store, diffSummary) {
  const container = getElement("diff-summary");
  container.hidden = false;
  container.className = ["shrank", "", "grew"][diffSummary.direction + 1];
  const summary = addElement(container, "summary");
  for (const finding of diffSummary.findings) addElement(summary, "span", `${finding} `, "finding");
  summary.append(diffSummary.headline);
  const lists = addElement(container, "div", "", "changes");
  renderChanges(store, lists, diffSummary.slowdowns, "grew");
  renderChanges(store, lists, diffSummary.gains, "shrank");
  if (diffSummary.remarks.length) addElement(container, "p", diffSummary.remarks.join(" "), "muted");
}

/** Describes the data that was omitted to meet the page's size limit. @param {PageData} data @returns {string[]} */
function describeOmissions({ leftOut, noticesLeftOut }) {
  const { stackPercent, frames, lines, functions, threads, events, files } = leftOut;
  const percentText = stackPercent < 0.05 ? "under 0.1%" : formatValue(stackPercent, "percent");
  return [
    frames &&
      `To keep this page small, the rarest stacks, with ${percentText} of the samples, have some callers replaced by ` +
        "[Frames left out of this page]. A figure that may be too low for that reason is marked \u2265. " +
        "A -filter or a -time-filter makes a page with more detail.",
    lines &&
      !frames &&
      "To keep this page small, rare stacks lack the line numbers of their callers. A figure that may be " +
        "too low for that reason is marked \u2265.",
    functions && `The ${formatCount(functions, "lightest function")} count as [Frames left out of this page].`,
    threads && `The ${formatCount(threads, "least busy thread")} share the track [Other threads].`,
    events && `This page lacks ${formatCount(events, "more event")}. The option -event chooses any of them.`,
    files && `There was no room for the text of ${formatCount(files, "source file")}.`,
    noticesLeftOut &&
      `There was no room for ${formatCount(noticesLeftOut, "more notice")}. -report diagnostics lists them.`,
  ].filter((text) => typeof text === "string");
}

/** @param {PageData} data */
function renderNotices(data) {
  const warnings = getSectionsBySide(data).flatMap((sections, side) =>
    flattenEntries(sections.filter(({ name }) => name !== QUALITY_SECTION))
      .filter(({ name }) => name === "Warning")
      .map(({ value }) => ({ side, isLoss: false, text: String(value) })),
  );
  const notices = [
    ...describeOmissions(data).map((text) => ({ isLoss: false, text })),
    ...[...data.notices, ...warnings].map(({ side, isLoss, text }) => ({
      isLoss,
      text: (data.results.length > 1 ? ["New: ", "Old: "][side] : "") + text,
    })),
  ].sort((a, b) => Number(b.isLoss) - Number(a.isLoss));
  const list = getElement("notices");
  for (const { isLoss, text } of notices) addElement(list, "li", text, isLoss ? "loss" : "");
  const toggleButton = getElement("more-notices");
  /** @param {boolean} isExpanded */
  const setExpanded = (isExpanded) => {
    [...list.children].forEach((notice, i) =>
      notice.toggleAttribute("hidden", !isExpanded && i >= COLLAPSED_NOTICE_COUNT),
    );
    toggleButton.setAttribute("aria-expanded", String(isExpanded));
    toggleButton.textContent = isExpanded ? "Show fewer" : `Show all ${notices.length}`;
  };
  toggleButton.addEventListener("click", () => setExpanded(toggleButton.getAttribute("aria-expanded") !== "true"));
  toggleButton.hidden = notices.length <= COLLAPSED_NOTICE_COUNT;
  getElement("notice-box").hidden = !notices.length;
  setExpanded(false);
}

/** @param {Store} store */
export function renderHeader(store) {
  const { data } = store.profile;
  document.body.classList.toggle("comparison", store.profile.isComparison);
  renderTitle(data);
  if (data.verdict) renderDiffSummary(store, data.verdict);
  renderNotices(data);
}
