// Objects that someone else wrote: the user's manifests, and Helm charts.
import type { z } from 'zod';
import { absolutePath, listOf, matching, section, toggle } from '../fields.js';
import { releaseName } from '../names.js';
import { freeForm } from '../passthrough.js';
import { reference } from '../reference.js';
import { enabled, namespace } from './common.js';

const chartSource = section({
  path: absolutePath.optional().describe("A chart's directory or archive, on the Temporal worker's machine."),
  repository: matching(
    /^(https?|oci):\/\/[\w.:[\]-]+(\/[\w./~%+-]*)?$/,
    'the URL of a chart repository',
    'Write https://host[/path] or oci://host[/path], with no user name or password.',
  )
    .optional()
    .describe('The URL of the repository that has the chart.'),
  name: matching(/^[A-Za-z0-9][\w.-]*$/, "a chart's name", 'Write the name alone, with no repository before it.')
    .optional()
    .describe("The chart's name in that repository."),
  version: matching(/^v?\d+\.\d+\.\d+([-+][\w.+-]+)?$/, 'one exact version', 'Write one such as 1.2.3, not a range.')
    .optional()
    .describe("The chart's exact version."),
});

export type ChartSource = z.infer<typeof chartSource>;

/** For an add-on that Slipway installs from its makers' chart. */
export const pinnedChart = {
  chart: chartSource.default({}).describe('Another source or version for the chart that Slipway pins.'),
  values: freeForm.describe('Chart values, merged over those that Slipway makes.'),
};

export const manifest = section({
  name: releaseName.describe('A name for these objects, and for their file on the control-plane hosts.'),
  enabled,
  namespace: namespace('default'),
  source: reference.describe('Kubernetes objects, as YAML or JSON.'),
});

export const chart = section({
  name: releaseName.describe("The release's name."),
  enabled,
  namespace: namespace('default'),
  chart: chartSource.describe('Where the chart is: a path, or a repository, name and version.'),
  valuesFrom: listOf(reference).default([]).describe('Values files, of which the later wins.'),
  values: freeForm.describe('Values that win over those files.'),
  includeCrds: toggle.default(true).describe("Whether the chart's crds directory is applied too."),
});
