// The names of the fields in which two parts of a cluster file differ. No value is passed on.
import { partsOf } from './fields.js';

const valuesOf = (data: object): Map<string, string> =>
  new Map(partsOf(data).flatMap(([part, value]) => (part.startsWith('= ') ? [[part.slice(2), value]] : [])));

/** A thing that comes or goes whole, such as a host, is named once. */
export function differingFields(before: object, after: object): string[] {
  const [old, now] = [valuesOf(before), valuesOf(after)];
  const fields = [...new Map([...old, ...now]).keys()].filter((field) => old.get(field) !== now.get(field));
  const isInside = (field: string, outer: string): boolean =>
    field.startsWith(`${outer}.`) || field.startsWith(`${outer}[`);
  const isEmpty = (field: string): boolean => ['{}', '[]'].includes(old.get(field) ?? now.get(field) ?? '');
  const named = fields.filter((outer) => !isEmpty(outer) || !fields.some((field) => isInside(field, outer)));
  return named.filter((field) => !named.some((outer) => isInside(field, outer)));
}
