import { defineConfig } from 'eslint/config';
import tseslint from 'typescript-eslint';

/** What each folder may import beside `schemas`; `types` lists those it may import as types only. */
const layers = {
  schemas: {},
  config: {},
  policy: { pure: true },
  render: { pure: true },
  workflows: { values: ['policy'], types: ['activities'], pure: true },
  activities: { values: ['policy', 'render'] },
  workers: { values: ['activities'] },
  client: { types: ['workflows'] },
  cli: { values: ['config', 'render', 'activities', 'workers', 'client', 'lab'] },
  lab: {},
  api: { values: ['config', 'workers', 'client'] },
  scripts: {},
  bench: { values: ['render', 'activities', 'workers', 'client', 'lab'] },
};

function importRules([folder, { values = [], types = [], pure = false }]) {
  const allowed = [folder, 'schemas', ...values];
  const patterns = Object.keys(layers)
    .filter((other) => !allowed.includes(other))
    .map((other) => ({
      regex: `^(\\.\\./)+${other}/`,
      allowTypeImports: types.includes(other),
      message: `${folder}/ may not import ${other}/ (see ARCHITECTURE.md).`,
    }));
  if (pure) patterns.push({ regex: '^node:(?!crypto$|path$)', message: `${folder}/ has no effects.` });
  return {
    files: [`${folder}/**/*.ts`],
    rules: { '@typescript-eslint/no-restricted-imports': ['error', { patterns }] },
  };
}

export default defineConfig(
  { ignores: ['dist/'] },
  tseslint.configs.strict,
  {
    files: Object.keys(layers).map((folder) => `${folder}/**/*.ts`),
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/no-floating-promises': 'error',
      '@typescript-eslint/no-misused-promises': 'error',
      '@typescript-eslint/switch-exhaustiveness-check': ['error', { considerDefaultExhaustiveForUnions: true }],
    },
  },
  { rules: { '@typescript-eslint/no-unused-vars': ['error', { ignoreRestSiblings: true, argsIgnorePattern: '^_' }] } },
  { files: ['test/**'], rules: { '@typescript-eslint/no-non-null-assertion': 'off' } },
  Object.entries(layers).map(importRules),
);
