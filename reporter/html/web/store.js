// The store of the UI state and of the data derived from it. Each change updates the URL hash and notifies the views.
import { buildBottomUpTree, buildTopDownTree } from "./model/tree_nodes.js";
import { Selection, getSelectionKey } from "./model/selection.js";
import { parseUrlHash, formatUrlHash } from "./model/state.js";
/** @import {TreeNode} from "./model/tree_nodes.js" */
/** @import {Profile} from "./model/profile.js" */
/** @import {State} from "./model/state.js" */

export class Store {
  /** @param {Profile} profile */
  constructor(profile) {
    this.profile = profile;
    this.state = parseUrlHash(profile, location.hash);
    this.selection = new Selection(profile, this.state);
    /** @type {{bottomUp?: TreeNode, topDown?: TreeNode}} */
    this.roots = {};
    /** @type {(() => void)[]} */
    this.listeners = [];
    /** @type {string | undefined} */
    this.lastHistoryGroup = undefined;
    addEventListener("popstate", () => {
      this.lastHistoryGroup = undefined;
      this.applyState(parseUrlHash(profile, location.hash));
    });
  }

  /**
   * @param {Partial<State>} changes
   * @param {string} [historyGroup] Consecutive changes in one group share one history entry.
   */
  updateState(changes, historyGroup) {
    const nextState = { ...this.state, ...changes };
    // A top-down path is invalid in the bottom-up tree, and vice versa.
    if (isBottomUp(nextState) !== isBottomUp(this.state) && !changes.path) nextState.path = [];
    const urlHash = formatUrlHash(this.profile, nextState);
    if (urlHash === formatUrlHash(this.profile, this.state)) return;
    try {
      history[historyGroup && historyGroup === this.lastHistoryGroup ? "replaceState" : "pushState"](null, "", urlHash);
    } catch (error) {
      // The History API throws when it is rate-limited, and in sandboxed attachment previews. The state still changes.
      if (!(error instanceof DOMException)) throw error;
    }
    this.lastHistoryGroup = historyGroup;
    this.applyState(nextState);
  }

  /** @param {State} state */
  applyState(state) {
    this.state = state;
    if (getSelectionKey(state) !== this.selection.key) {
      this.selection = new Selection(this.profile, state, this.selection);
      this.roots = {};
    }
    for (const listener of this.listeners) listener();
  }

  /** The root of the current view's tree, built lazily. */
  get root() {
    return isBottomUp(this.state)
      ? (this.roots.bottomUp ??= buildBottomUpTree(this.selection))
      : (this.roots.topDown ??= buildTopDownTree(this.selection));
  }

  /** The node at state.path, or null if the current tree has no such node for state.func. */
  get selectedNode() {
    const { path, func } = this.state;
    const treeNode = path.length ? this.root.followPath(path) : null;
    return treeNode?.depth === path.length && treeNode.func === func ? treeNode : null;
  }

  /** @param {TreeNode} treeNode @param {Partial<State>} [extraChanges] */
  selectNode(treeNode, extraChanges) {
    this.updateState(
      { func: treeNode.func, path: treeNode.path, ...extraChanges },
      extraChanges ? undefined : "select",
    );
  }
}

/** Whether the current view shows the bottom-up tree. @param {State} state */
export const isBottomUp = (state) => state.view === "bottom-up" || (state.view === "flame" && state.isInverted);
