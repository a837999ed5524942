// The selection controls, and the status line with the selected totals.
import { addDefaultKey } from "../model/patterns.js";
import { ROOT } from "../model/profile.js";
import { addElement, addButton, getElement, getInput, bindKeys, replaceContent } from "../components/dom.js";
import { formatCount, formatPercent, formatSides, formatWeight } from "../components/format.js";
/** @import {Selection} from "../model/selection.js" */
/** @import {Store} from "../store.js" */

const MAX_HIDE_CHIPS = 3;

/** @param {Selection} selection */
function describeMatches(selection) {
  const { isSearchMatch, weights, profile } = selection;
  if (!isSearchMatch) return "";
  let matchCount = 0;
  const selfSums = weights.map(() => 0);
  for (let func = 0; func < isSearchMatch.length; func++) {
    if (!isSearchMatch[func] || !selection.hasSamples(func)) continue;
    matchCount++;
    if (!profile.isGroup(func)) weights.forEach((sums, side) => (selfSums[side] += sums.functionSelf[func]));
  }
  if (!matchCount) return "No function, module or file of the selection has that in its name.";
  /** @param {number[]} sideWeights */
  const formatPercents = (sideWeights) =>
    formatPercent(selection, sideWeights[0]) +
    (profile.isComparison ? ` (old: ${formatPercent(selection, sideWeights[1], 1)})` : "");
  const boundPrefix = profile.data.leftOut.frames ? "at least " : "";
  return (
    `${formatCount(matchCount, "function")} found: ${formatPercents(selfSums)} of the selection is in their own code, and ` +
    `${boundPrefix}${formatPercents(weights.map((sums) => sums.total[ROOT]))} with what they call.`
  );
}

export class Controls {
  /** @param {Store} store */
  constructor(store) {
    this.store = store;
    const [measureSelect, showAsSelect, searchInput, hideInput] = ["measure", "show-as", "search", "hide"].map(
      getInput,
    );
    store.profile.data.measures.forEach(({ title, use }, index) => {
      if (use === "offered") addElement(measureSelect, "option", title).value = String(index);
    });
    measureSelect.addEventListener("change", () => store.updateState({ measure: Number(measureSelect.value) }));
    showAsSelect.addEventListener("change", () => store.updateState({ showAs: showAsSelect.value }));
    searchInput.addEventListener("input", () => store.updateState({ search: searchInput.value }, "search"));
    bindKeys(searchInput, { Escape: () => store.updateState({ search: "" }) });
    bindKeys(hideInput, {
      Enter: () => {
        if (hideInput.value.trim())
          store.updateState({ hidden: [...new Set([...store.state.hidden, addDefaultKey(hideInput.value.trim())])] });
        hideInput.value = "";
      },
    });
    addEventListener("keydown", (event) => {
      if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
      event.preventDefault();
      searchInput.select();
      searchInput.focus();
    });
  }

  /** Adds a chip for each active filter. A click on it removes the filter. */
  addChips() {
    const { store } = this;
    const { range, threads, hidden } = store.state;
    const { tracks } = store.profile.data;
    /** @param {string} text @param {Parameters<Store["updateState"]>[0]} undoChanges */
    const addChip = (text, undoChanges) => {
      const button = addButton(getElement("chips"), "", () => store.updateState(undoChanges), "chip");
      addElement(button, "span", text);
      button.title = `Remove: ${text}`;
    };
    if (range)
      addChip(range.map((bin) => `${store.profile.getBinTime(bin)} s`).join(" to "), { range: null, timeWindow: null });
    if (threads.length) {
      addChip(threads.length > 1 ? formatCount(threads.length, "thread") : tracks[threads[0]].slice(0, 2).join(" "), {
        threads: [],
      });
    }
    const listedPatterns = hidden.length > MAX_HIDE_CHIPS ? hidden.slice(0, MAX_HIDE_CHIPS - 1) : hidden;
    for (const pattern of listedPatterns)
      addChip(`hide ${pattern}`, { hidden: hidden.filter((otherPattern) => otherPattern !== pattern) });
    if (listedPatterns !== hidden)
      addChip(`hide ${hidden.length - listedPatterns.length} more`, { hidden: listedPatterns });
  }

  update() {
    const { state, selection, profile } = this.store;
    getInput("measure").value = String(state.measure);
    getInput("show-as").value = state.showAs;
    if (getInput("search").value !== state.search) getInput("search").value = state.search;
    replaceContent(getElement("chips"), () => this.addChips(), getElement("hide"));
    const grandTotals = selection.weights.map((sums) => sums.grandTotal);
    const hasUntimedCells = (/** @type {number} */ side) =>
      profile.series[profile.getSeriesIndex(state.measure, side)].hasUntimedCells;
    getElement("selected").textContent =
      `${selection.title}: ` +
      (profile.isComparison ? formatSides(selection, grandTotals) : formatWeight(selection, grandTotals[0])) +
      (state.range && profile.sides.some(hasUntimedCells) ? ", without the waits that have no time" : "");
    getElement("matched").textContent = describeMatches(selection);
  }
}
