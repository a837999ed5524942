// Entry point. The build concatenates all modules into one script, so their top-level names must be unique, and no
// module may use another module's names before DOMContentLoaded.
import { Columns } from "./model/data.js";
import { Profile } from "./model/profile.js";
import { getElement } from "./components/dom.js";
import { hideTooltip } from "./components/tooltip.js";
import { Store } from "./store.js";
import { Controls } from "./views/controls.js";
import { updateDetails } from "./views/details.js";
import { FlameView } from "./views/flame.js";
import { FunctionView } from "./views/function.js";
import { renderHeader } from "./views/header.js";
import { HotspotsView } from "./views/hotspots.js";
import { renderSummary } from "./views/summary.js";
import { addTabs, showTab } from "./views/tabs.js";
import { Timeline } from "./views/timeline.js";
import { TreeView } from "./views/tree.js";
/** @import {PageData} from "./model/data.js" */

async function startPage() {
  /** @type {PageData} */
  const data = JSON.parse(getElement("data").textContent ?? "");
  const store = new Store(new Profile(data, await Columns.unpackColumns(data.columns)));
  /** @type {Record<string, {update: () => void}>} */
  const views = {
    flame: new FlameView(store),
    hotspots: new HotspotsView(store),
    "top-down": new TreeView(store, "top-down"),
    "bottom-up": new TreeView(store, "bottom-up"),
    function: new FunctionView(store),
  };
  const controls = new Controls(store);
  const timeline = new Timeline(store);
  /** @param {boolean} forcesRedraw True if the canvases must be redrawn, as after a change of colour scheme. */
  const updateViews = (forcesRedraw) => {
    hideTooltip();
    showTab(store.state.view);
    controls.update();
    updateDetails(store);
    timeline.update(forcesRedraw);
    views[store.state.view]?.update();
  };
  renderHeader(store);
  renderSummary(data);
  addTabs(store);
  store.listeners.push(() => updateViews(false));
  document.body.dataset.state = "ready";
  updateViews(true);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => updateViews(true));
  // A canvas must be redrawn when its container is resized.
  new ResizeObserver(() => timeline.update(false)).observe(getElement("tracks"));
  new ResizeObserver(() => store.state.view === "flame" && views.flame.update()).observe(getElement("flame-box"));
}

addEventListener("DOMContentLoaded", () =>
  startPage().catch((error) => {
    document.body.dataset.state = "failed";
    getElement("loading").textContent =
      `This page could not be opened. It is damaged, or the browser is from before 2023. ${error}`;
    throw error;
  }),
);
