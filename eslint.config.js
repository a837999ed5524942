import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  { files: ["reporter/**/*.js"], languageOptions: { sourceType: "script", globals: globals.browser } },
  { files: ["reporter/html/**/*.js"], languageOptions: { sourceType: "module" } },
  { files: ["tests/**/*.js"], languageOptions: { globals: globals.node } },
];
