// Prints each vector of RULE.json for which the page's implementation returns an unexpected result.
// Usage: node check_page.js RULE
import { readFileSync } from "node:fs";
import { createEvaluator } from "../../reporter/html/web/model/formula.js";
import { compileWildcard } from "../../reporter/html/web/model/patterns.js";
import { isSignificantPair } from "../../reporter/html/web/model/significance.js";
import { removeTemplateArguments } from "../../reporter/html/web/views/flame_painter.js";

const CHECKS = {
  significance: ({ values, sampleCounts, maxSampleWeights, totals, isSignificant }) =>
    isSignificantPair(values, sampleCounts, maxSampleWeights, totals ?? null) === isSignificant,
  wildcards: ({ pattern, text, isMatch }) => compileWildcard(pattern)(text) === isMatch,
  // The page omits the ellipsis, to save space in the flame graph.
  template_arguments: ({ name, shortName }) => removeTemplateArguments(name) === shortName.replaceAll("<...>", "<>"),
  formulas: ({ steps, operands, value }) => {
    const selection = { getSums: (measure) => [{ functionSelf: [operands[measure]] }] };
    const result = createEvaluator(selection, { steps }, "functionSelf", 0)(0);
    return value === null ? Number.isNaN(result) : result === value;
  },
};

const rule = process.argv[2];
const vectors = JSON.parse(readFileSync(new URL(`${rule}.json`, import.meta.url), "utf8"));
for (const vector of vectors) if (!CHECKS[rule](vector)) console.log(JSON.stringify(vector));
