// Helm's errors quote values. These say where the fault is and of what kind, and withhold Helm's own words.
import { SlipwayError } from '../../schemas/failure.js';
import type { ChartCopy } from './chart-copy.js';

/** A template failed as it ran, which it might not on another cluster. */
export class TemplateError extends SlipwayError {}

const MOST_FAULTS = 5;
const TEMPLATE = /([\w.-]+\/(?:[\w.-]+\/)*templates\/[\w./-]+)/.source;

/** Each is matched from the start of Helm's message, where no value can be. */
const TEMPLATE_FAULTS: [pattern: string, fault: string, ran?: boolean][] = [
  [`execution error at \\(${TEMPLATE}:(\\d+)`, 'the chart stops with "required" or "fail"', true],
  [`(?:template: )?${TEMPLATE}:(\\d+)`, 'the template cannot be evaluated with these values', true],
  [`parse error (?:at|in) \\(${TEMPLATE}(?::(\\d+))?`, "the template's syntax is wrong"],
  [`YAML parse error on ${TEMPLATE}`, 'what the template gives is not a valid object in YAML', true],
];

const CHART_FAULTS: [pattern: RegExp, fault: string][] = [
  [/^chart requires kubeVersion/, "the chart's kubeVersion does not allow this version of Kubernetes"],
  [/^an error occurred while checking for chart dep/i, 'the chart lacks a dependency. Run "helm dependency build"'],
  [/^library charts are not installable/, 'a library chart cannot be installed'],
  [/^(validation: chart|cannot load Chart.yaml|Chart.yaml file is missing)/, "the chart's Chart.yaml is not valid"],
  [/^cannot load values.yaml/, "the chart's values.yaml is not valid YAML"],
  [/^unable to build kubernetes objects/, 'the chart gives an object with no usable apiVersion or kind'],
];

const VALUE_FAULTS: [pattern: RegExp, fault: string][] = [
  [/^got \w+, want/, 'has the wrong type'],
  [/^missing propert/, 'lacks a required key'],
  [/^additional propert/, 'has a key that is not allowed'],
  [/^value must be/, 'is not one of the allowed values'],
  [/^min(Length|Items|Properties)/, 'is too short'],
  [/^max(Length|Items|Properties)/, 'is too long'],
  [/^(minimum|maximum|exclusiveM)/, 'is out of range'],
  [/ does not match pattern /, 'does not match its pattern'],
];

/** A key that the schema does not name is the user's text, which may be secret. */
function valuePath(pointer: string, { schemas }: ChartCopy): string {
  const isPublic = (key: string): boolean => /^\d{1,3}$/.test(key) || schemas.some((each) => each.includes(`"${key}"`));
  const keys = pointer.split('/').slice(1);
  return ['values', ...keys.map((key) => (isPublic(key) ? key : '*'))].join('.');
}

function schemaFaults(words: string, copy: ChartCopy): string {
  const faults = [...words.matchAll(/^\s*- at '(.*?)': (.*)/gm)].map(([, pointer = '', reason = '']) => {
    const [, fault = 'is not allowed'] = VALUE_FAULTS.find(([pattern]) => pattern.test(reason)) ?? [];
    return `${valuePath(pointer, copy)} ${fault}`;
  });
  return [...new Set(faults)].slice(0, MOST_FAULTS).join('; ') || 'Helm names no path';
}

export function helmFault(withheld: string, copy: ChartCopy): SlipwayError {
  if (withheld.startsWith("values don't meet the specifications"))
    return new SlipwayError(`the chart's schema refuses its values: ${schemaFaults(withheld, copy)}.`, { withheld });
  for (const [pattern, fault, ran] of TEMPLATE_FAULTS) {
    const [, template, line] = new RegExp(`^${pattern}`).exec(withheld) ?? [];
    const message = `${template}${line ? `:${line}` : ''}: ${fault}.`;
    if (template) return new (ran ? TemplateError : SlipwayError)(message, { withheld });
  }
  const [, fault = 'Helm cannot render the chart'] = CHART_FAULTS.find(([pattern]) => pattern.test(withheld)) ?? [];
  return new SlipwayError(`${fault}.`, { withheld });
}
