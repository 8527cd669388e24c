import js from "@eslint/js";
import typescript from "typescript-eslint";

const asMarkup = ["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({
  property,
  message: "Names are untrusted: add them as text.",
}));

export default typescript.config(
  { ignores: ["build/"] },
  {
    files: ["**/*.ts"],
    extends: [js.configs.recommended, typescript.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      eqeqeq: "error",
      "max-len": ["error", { code: 100 }],
      "no-restricted-properties": ["error", ...asMarkup],
      "@typescript-eslint/no-floating-promises": [
        "error",
        { allowForKnownSafeCalls: [{ from: "package", package: "node:test", name: "test" }] },
      ],
    },
  },
);
