import { defineConfig } from 'eslint/config';
import tseslint from 'typescript-eslint';
import imports from './scripts/eslint-imports.js';

/** What each folder may import beside `schemas`; `types` lists those it may import as types only. */
const folders = {
  schemas: {},
  config: {},
  render: {},
  policy: { values: ['render'] },
  workflows: { values: ['policy'], types: ['activities'] },
  activities: { values: ['policy', 'render'] },
  workers: { values: ['activities'] },
  client: { values: ['policy', 'config', 'render', 'activities', 'workers'], types: ['workflows'] },
  views: { values: ['client', 'policy'] },
  console: { values: ['client', 'config', 'policy', 'views'] },
  cli: { values: ['client', 'config', 'policy', 'views', 'console', 'lab'] },
  lab: {},
  api: { values: ['client', 'config', 'workers'] },
  scripts: {},
  bench: { values: ['render', 'activities', 'workers', 'client', 'lab'] },
};

/** The parts of activities/. Each may import those of earlier rows. */
const activities = [
  ['ssh', 'secrets', 'pki', 'artifacts', 'yaml.ts'],
  ['context.ts'],
  ['problems.ts'],
  ['remote'],
  ['kubeadm'],
  ['store'],
  ['kube'],
  ['etcd', 'addons'],
  ['host', 'objects', 'backup', 'bundle'],
  ['proof'],
  ['cluster', 'rotation', 'adoption', 'transfer'],
  ['plans', 'inspect'],
  ['direct.ts', 'notify.ts'],
  ['index.ts'],
];

export default defineConfig(
  { ignores: ['dist/'] },
  tseslint.configs.strict,
  {
    files: Object.keys(folders).map((folder) => `${folder}/**/*.{ts,tsx}`),
    languageOptions: { parserOptions: { projectService: true } },
    plugins: { imports },
    rules: {
      'imports/layers': ['error', folders, activities],
      'imports/no-cycle': 'error',
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/no-floating-promises': 'error',
      '@typescript-eslint/no-misused-promises': 'error',
      '@typescript-eslint/switch-exhaustiveness-check': ['error', { considerDefaultExhaustiveForUnions: true }],
    },
  },
  { rules: { '@typescript-eslint/no-unused-vars': ['error', { ignoreRestSiblings: true, argsIgnorePattern: '^_' }] } },
  { files: ['test/**'], rules: { '@typescript-eslint/no-non-null-assertion': 'off' } },
  {
    files: ['policy/**', 'render/**', 'workflows/**'],
    rules: {
      'no-restricted-imports': [
        'error',
        { patterns: [{ regex: '^node:(?!crypto$|path$)', message: 'This folder has no effects.' }] },
      ],
    },
  },
);
