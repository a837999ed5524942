// The tabs that select the view.
import { VIEW_TITLES } from "../model/state.js";
import { addButton, getElement, bindKeys } from "../components/dom.js";
/** @import {Store} from "../store.js" */

/** @param {Store} store */
export function addTabs(store) {
  const names = Object.keys(VIEW_TITLES);
  for (const [view, title] of Object.entries(VIEW_TITLES)) {
    const tab = addButton(getElement("tabs"), title, () => store.updateState({ view }));
    tab.id = `tab-${view}`;
    tab.setAttribute("role", "tab");
    tab.setAttribute("aria-controls", `view-${view}`);
    getElement(`view-${view}`).setAttribute("aria-labelledby", tab.id);
  }
  /** @param {number} step */
  const moveToTab = (step) => {
    store.updateState({ view: names[(names.indexOf(store.state.view) + step + names.length) % names.length] });
    getElement(`tab-${store.state.view}`).focus();
  };
  bindKeys(getElement("tabs"), { ArrowLeft: () => moveToTab(-1), ArrowRight: () => moveToTab(1) });
}

/** @param {string} activeView */
export function showTab(activeView) {
  // Hiding the focused panel would drop the focus, so it moves to the active tab.
  const focusedPanel = document.activeElement?.closest("[role=tabpanel]");
  for (const view of Object.keys(VIEW_TITLES)) {
    getElement(`tab-${view}`).setAttribute("aria-selected", String(view === activeView));
    getElement(`tab-${view}`).tabIndex = view === activeView ? 0 : -1;
    getElement(`view-${view}`).hidden = view !== activeView;
  }
  if (focusedPanel && focusedPanel.id !== `view-${activeView}`) getElement(`tab-${activeView}`).focus();
}
