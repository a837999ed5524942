// Draws the frames of the flame graph.
import { FunctionKind } from "../model/profile.js";
import { getKindName, getSideTag } from "../components/columns.js";
/** @import {TreeNode} from "../model/tree_nodes.js" */
/** @import {Selection} from "../model/selection.js" */

export const FRAME_HEIGHT = 20;
export const FRAME_FONT = "11.5px ui-monospace, SFMono-Regular, Menlo, Consolas, 'DejaVu Sans Mono', monospace";

/**
 * Replaces each outermost template argument list with "<>". tests/vectors/template_arguments.json checks that this
 * finds the same lists as shorten.c.
 * @param {string} name
 */
export function removeTemplateArguments(name) {
  let depth = 0;
  return name.replace(/operator(?:<=>|<<|>>|->|[<>])|->|[<>]|[^<>o-]+|[o-]/g, (part) => {
    if (part === "<") return depth++ ? "" : part;
    if (part === ">") return depth && --depth ? "" : part;
    return depth ? "" : part;
  });
}

/**
 * To fit, removes template arguments, then outer scopes, then the end of the name.
 * @param {string} label
 * @param {number} maxLength In characters.
 */
export function truncateLabel(label, maxLength) {
  let text = label.length > maxLength ? removeTemplateArguments(label) : label;
  for (let scope; text.length > maxLength && (scope = /^[^(]*?::/.exec(text.replace("(anonymous namespace)", "_")));) {
    text = text.replace("(anonymous namespace)", "_").slice(scope[0].length);
  }
  return text.length > maxLength ? `${text.slice(0, maxLength - 1)}\u2026` : text;
}

/** Returns a frame's colour name and opacity. @param {Selection} selection @param {TreeNode} treeNode
 * @returns {[string, number]} */
function getFrameColor(selection, treeNode) {
  const { profile, isSearchMatch, oldScale } = selection;
  const kind = profile.functions.kind[treeNode.func];
  if (isSearchMatch?.[treeNode.func]) return ["match", 1];
  if (!profile.isComparison)
    return [getKindName(kind), kind >= FunctionKind.mark ? 1 : 0.6 + (0.4 * ((treeNode.func * 7) % 5)) / 4];
  if (getSideTag(treeNode.total)) return [getSideTag(treeNode.total), 1];
  const [newValue, oldValue] = [treeNode.total[0], treeNode.total[1] * oldScale];
  if (!selection.isSignificant(treeNode.total, treeNode.samples)) return ["mark", 1];
  const relativeChange = (newValue - oldValue) / Math.max(newValue, oldValue);
  return [relativeChange > 0 ? "increase" : "decrease", Math.min(0.35 + Math.abs(relativeChange), 1)];
}

/** @param {Selection} selection @returns {string[][]} Pairs of a colour name and its description. */
export function getFlameLegend({ profile, isSearchMatch }) {
  const matchEntries = isSearchMatch ? [["match", "match"]] : [];
  if (profile.isComparison)
    return [["increase", "grew"], ["decrease", "shrank"], ["new", "new path"], ["gone", "gone"], ...matchEntries];
  return [["program", "program"], ["system", "system"], ["kernel", "kernel"], ...matchEntries];
}

export class FramePainter {
  /** @param {CanvasRenderingContext2D} context @param {Selection} selection @param {(name: string) => string} getColor
   * @param {boolean} isInverted */
  constructor(context, selection, getColor, isInverted) {
    this.context = context;
    this.selection = selection;
    this.getColor = getColor;
    this.isInverted = isInverted;
    context.font = FRAME_FONT;
    context.textBaseline = "middle";
    this.characterWidth = context.measureText("m").width;
  }

  /** @param {TreeNode} treeNode @param {number} x @param {number} y @param {number} width @param {boolean} isFaded */
  paintFrame(treeNode, x, y, width, isFaded) {
    const { context, selection } = this;
    const { functions } = selection.profile;
    const [name, opacity] = getFrameColor(selection, treeNode);
    const paintedWidth = width > 3 ? width - 1 : width;
    context.globalAlpha = isFaded ? 0.5 * opacity : opacity;
    context.fillStyle = this.getColor(name);
    context.fillRect(x, y, paintedWidth, FRAME_HEIGHT - 1);
    context.globalAlpha = 1;
    const startsStack = treeNode.depth === 1 || (treeNode.parent && selection.profile.isGroup(treeNode.parent.func));
    const isTruncated = startsStack && !this.isInverted && functions.isTruncatedRoot[treeNode.func];
    if (isTruncated && width > 8) this.drawOutline(x, y, paintedWidth, "truncated", [3, 2]);
    const maxLength = Math.floor((width - 8) / this.characterWidth);
    if (maxLength < 3) return;
    const tag = maxLength > 16 && getSideTag(treeNode.total) ? ` (${getSideTag(treeNode.total)})` : "";
    const label = treeNode.depth || !selection.isSearchMatch ? functions.label[treeNode.func] : "Stacks with a match";
    context.fillStyle = this.getColor("frame-text");
    context.fillText(truncateLabel(label, maxLength - tag.length) + tag, x + 4, y + FRAME_HEIGHT / 2, width - 6);
  }

  /** Fills the span of narrow frames. A blank span would look like self time of the caller.
   * @param {number} x @param {number} y @param {number} width */
  paintNarrowSpan(x, y, width) {
    this.context.fillStyle = this.getColor("subtle-border");
    if (width >= 1) this.context.fillRect(x, y, width, FRAME_HEIGHT - 1);
  }

  /** @param {number} x @param {number} y @param {number} width @param {string} color @param {number[]} dashes */
  drawOutline(x, y, width, color, dashes) {
    const { context } = this;
    context.strokeStyle = this.getColor(color);
    context.lineWidth = dashes.length ? 1 : 2;
    context.setLineDash(dashes);
    context.strokeRect(
      x + context.lineWidth / 2,
      y + context.lineWidth / 2,
      Math.max(width - context.lineWidth, 1),
      FRAME_HEIGHT - 1 - context.lineWidth,
    );
  }
}
