import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  { files: ["src/explore/page/*.js"], languageOptions: { globals: globals.browser } },
  // Tests also hold functions that run in the page.
  { files: ["tests/page/*.js"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
];
