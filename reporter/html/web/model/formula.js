// Evaluates the postfix formulas of -metric on the selection.
/** @import {Formula} from "./data.js" */
/** @import {Selection} from "./selection.js" */

/** @type {Record<string, (a: number, b: number) => number>} */
const OPERATORS = {
  "+": (a, b) => a + b,
  "-": (a, b) => a - b,
  "*": (a, b) => a * b,
  "/": (a, b) => a / b,
  min: Math.min,
  max: Math.max,
};

/** The indexes of the measures that `formula` reads. A field has two: its positive and its negative values.
 * @param {Formula} formula */
export const getOperandMeasures = (formula) =>
  formula.steps.flatMap(([kind, measure]) => ({ operand: [measure], field: [measure, measure + 1] })[kind] ?? []);

/**
 * @param {Selection} selection @param {Formula} formula @param {"functionSelf" | "functionTotal"} sumKind
 * @param {number} side @returns {(func: number) => number} The function returns NaN where the formula is undefined.
 */
export function createEvaluator(selection, formula, sumKind, side) {
  const sums = new Map(
    getOperandMeasures(formula).map((measure) => [measure, selection.getSums(measure, "value")[side][sumKind]]),
  );
  return (func) => {
    /** @type {number[]} */
    const stack = [];
    const popValue = () => stack.pop() ?? NaN;
    const readOperand = (/** @type {number} */ measure) => sums.get(measure)?.[func] ?? NaN;
    for (const [kind, number] of formula.steps) {
      if (kind === "number") stack.push(number);
      else if (kind === "operand") stack.push(readOperand(number));
      // Field sums are not stored per time bin.
      else if (kind === "field") stack.push(selection.hasRange ? NaN : readOperand(number) - readOperand(number + 1));
      else if (kind === "negate") stack.push(-popValue());
      else {
        const right = popValue();
        const result = OPERATORS[kind](popValue(), right);
        stack.push(Number.isFinite(result) ? result : NaN);
      }
    }
    return popValue();
  };
}
