// Matches functions against the search text, and frames against -hide patterns.
import { getBaseName, OMITTED_FRAMES } from "./profile.js";
/** @import {Profile} from "./profile.js" */

const HIDE_KEYS = ["function", "module", "source-file"];

/**
 * Like wildcard_matches in C: only * and ? are wildcards, and a backslash escapes them. tests/vectors/wildcards.json
 * checks both.
 * @param {string} pattern
 */
export function compileWildcard(pattern) {
  /** @type {string[]} */
  const tokens = pattern.match(/\\[*?\\]|[^]/gu) ?? [];
  const literals = tokens.map((token) => (token.length > 1 && token[0] === "\\" ? token[1] : token));
  if (!tokens.includes("*") && !tokens.includes("?")) {
    const literalText = literals.join("");
    return (/** @type {string} */ text) => text === literalText;
  }
  // A regular expression could backtrack exponentially here.
  return (/** @type {string} */ text) => {
    let [tokenIndex, textIndex, indexAfterStar, retryTextIndex] = [0, 0, -1, 0];
    while (textIndex < text.length) {
      if (tokens[tokenIndex] === "*") {
        indexAfterStar = ++tokenIndex;
        retryTextIndex = textIndex;
        if (tokenIndex === tokens.length) return true;
      } else if (tokens[tokenIndex] === "?") {
        textIndex += (text.codePointAt(textIndex) ?? 0) > 0xffff ? 2 : 1;
        tokenIndex++;
      } else if (tokenIndex < tokens.length && text.startsWith(literals[tokenIndex], textIndex)) {
        textIndex += literals[tokenIndex++].length;
      } else if (indexAfterStar >= 0) {
        tokenIndex = indexAfterStar;
        textIndex = ++retryTextIndex;
      } else {
        return false;
      }
    }
    return tokens.slice(tokenIndex).every((token) => token === "*");
  };
}

/** Returns a pattern that matches only `text`, by escaping its wildcards. @param {string} key @param {string} text */
export const createLiteralPattern = (key, text) => `${key}=${text.replace(/[*?\\]/g, "\\$&")}`;

/** Prefixes "function=" to a pattern that has no key. @param {string} text */
export const addDefaultKey = (text) =>
  HIDE_KEYS.some((key) => text.startsWith(`${key}=`)) ? text : `function=${text}`;

/** @param {Profile} profile @param {string[]} patterns As for -hide. @returns {Uint8Array} For each line. */
export function findHiddenLines(profile, patterns) {
  const { functions, lines, sourcePaths } = profile;
  const functionIsHidden = new Uint8Array(functions.count);
  const fileIsHidden = new Uint8Array(sourcePaths.length);
  for (const pattern of patterns.map(addDefaultKey)) {
    const key = pattern.slice(0, pattern.indexOf("="));
    const matchesPattern = compileWildcard(pattern.slice(key.length + 1));
    const isByName = key === "function" || key === profile.data.grouping.frameKey;
    for (let id = OMITTED_FRAMES + 1; id < functions.count; id++) {
      const { name, fullName, aliases, module, modulePath } = functions;
      const isNameMatch =
        isByName &&
        (matchesPattern(name[id]) ||
          matchesPattern(fullName[id]) ||
          (aliases[id] !== "" && aliases[id].split("\\x0a").slice(0, -1).some(matchesPattern)));
      const isInModule =
        key === "module" && (matchesPattern(module[id]) || (modulePath[id] !== "" && matchesPattern(modulePath[id])));
      if ((isNameMatch || isInModule) && !profile.isGroup(id)) functionIsHidden[id] = 1;
    }
    sourcePaths.forEach((path, id) => {
      if (key === "source-file" && path && (matchesPattern(path) || matchesPattern(getBaseName(path))))
        fileIsHidden[id] = 1;
    });
  }
  const isHidden = new Uint8Array(lines.count);
  for (let id = 0; id < lines.count; id++)
    isHidden[id] = functionIsHidden[lines.func[id]] | fileIsHidden[lines.file[id]];
  return isHidden;
}

/**
 * The search of all views: a case-insensitive substring match on the function, module or file name.
 * @param {Profile} profile
 * @param {string} text
 * @returns {Uint8Array | null} A flag per function, or null if `text` is blank.
 */
export function searchFunctions(profile, text) {
  const query = text.trim();
  if (!query) return null;
  const expression = new RegExp(query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "i");
  const { count, name, label, module, file, filePath } = profile.functions;
  const files = /[/\\]/.test(query) ? filePath : file;
  const isSearchMatch = new Uint8Array(count);
  for (let id = OMITTED_FRAMES + 1; id < count; id++) {
    const isNameMatch = expression.test(name[id]) || (label[id] !== name[id] && expression.test(label[id]));
    if (isNameMatch || expression.test(module[id]) || expression.test(files[id])) isSearchMatch[id] = 1;
  }
  return isSearchMatch;
}
