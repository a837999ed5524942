// The stacks merged into a prefix tree of functions, without hidden frames. A node's id is greater than its parent's.
import { findHiddenLines } from "./patterns.js";
import { ROOT } from "./profile.js";
/** @import {Profile} from "./profile.js" */

export class CallTree {
  /** @param {Profile} profile @param {string[]} hidePatterns */
  constructor(profile, hidePatterns) {
    const { stacks, lines } = profile;
    this.lineIsHidden = findHiddenLines(profile, hidePatterns);
    this.count = 1;
    this.parent = new Int32Array(stacks.count).fill(-1);
    this.func = new Int32Array(stacks.count);
    this.firstChild = new Int32Array(stacks.count);
    this.nextSibling = new Int32Array(stacks.count);
    this.slots = new Int32Array(2 ** Math.ceil(Math.log2(2 * stacks.count)));
    // For each stack: its innermost visible frame, and the node that its samples are attributed to.
    this.visibleStack = new Int32Array(stacks.count);
    this.nodeByStack = new Int32Array(stacks.count);
    const { mergesRepeats } = profile.data.grouping;
    for (let id = 1; id < stacks.count; id++) {
      const visibleCaller = this.visibleStack[stacks.caller[id]];
      const parent = this.nodeByStack[visibleCaller];
      const func = lines.func[stacks.line[id]];
      const isHidden = this.lineIsHidden[stacks.line[id]];
      // If all frames of a stack are hidden, its leaf is retained.
      const isRetained = !isHidden || parent === ROOT || profile.isGroup(this.func[parent]);
      this.visibleStack[id] = isHidden ? visibleCaller : id;
      this.nodeByStack[id] =
        isRetained && !(mergesRepeats && this.func[parent] === func) ? this.internChild(parent, func) : parent;
    }
    this.isOutermost = this.findOutermostNodes(profile.functions.count);
  }

  /**
   * Linear probing: returns the hash slot of (parent, func), or the empty slot at which to insert it.
   * @param {number} parent
   * @param {number} func
   */
  findSlot(parent, func) {
    const mask = this.slots.length - 1;
    let slot = (Math.imul(Math.imul(parent, 0x9e3779b1) ^ func, 0x85ebca6b) >>> 7) & mask;
    for (let node; (node = this.slots[slot]); slot = (slot + 1) & mask) {
      if (this.parent[node] === parent && this.func[node] === func) break;
    }
    return slot;
  }

  /** @param {number} parent @param {number} func @returns {number} */
  internChild(parent, func) {
    // Most nodes have one child at most, so only the children after the first are hashed.
    const firstChild = this.firstChild[parent];
    if (firstChild && this.func[firstChild] === func) return firstChild;
    const slot = firstChild ? this.findSlot(parent, func) : -1;
    if (firstChild && this.slots[slot]) return this.slots[slot];
    const node = this.count++;
    this.parent[node] = parent;
    this.func[node] = func;
    if (firstChild) {
      this.nextSibling[node] = this.nextSibling[firstChild];
      this.nextSibling[firstChild] = this.slots[slot] = node;
    } else {
      this.firstChild[parent] = node;
    }
    return node;
  }

  /** For each node, 1 if no ancestor has its function. Inclusive sums add only these nodes, so recursion counts once.
   * @param {number} functionCount */
  findOutermostNodes(functionCount) {
    const isOutermost = new Uint8Array(this.count);
    const activeCounts = new Int32Array(functionCount);
    for (let node = this.firstChild[ROOT]; node !== ROOT;) {
      isOutermost[node] = activeCounts[this.func[node]]++ ? 0 : 1;
      let nextNode = this.firstChild[node];
      for (; !nextNode && node !== ROOT; node = this.parent[node]) {
        activeCounts[this.func[node]]--;
        nextNode = this.nextSibling[node];
      }
      node = nextNode;
    }
    return isOutermost;
  }
}
