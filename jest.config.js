const shared = {
  transform: {
    '\\.tsx?$': [
      '@swc/jest',
      { jsc: { target: 'es2023', transform: { react: { runtime: 'automatic', importSource: 'hono/jsx' } } } },
    ],
  },
  extensionsToTreatAsEsm: ['.ts', '.tsx'],
  moduleNameMapper: { '^(\\.{1,2}/.*)\\.js$': '$1' },
  modulePathIgnorePatterns: ['<rootDir>/dist/'],
};

export default {
  testTimeout: 120_000,
  testSequencer: './test/support/sequencer.js',
  projects: ['unit', 'workflow', 'e2e', 'long', 'faults', 'vm', 'record'].map((name) => ({
    ...shared,
    displayName: name,
    testMatch: [`<rootDir>/test/${name}/**/*.test.ts`],
    ...(name === 'faults' && { globalSetup: '<rootDir>/test/support/faults-tally.js' }),
  })),
};
