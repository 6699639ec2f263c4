import type { ChartSource } from '../../schemas/cluster/addons/sources.js';
import type { ChartRequest } from './addon.js';

/** A chart that Slipway pins, with the user's source and values over its own. */
export function pinnedChart(
  pin: Required<Omit<ChartSource, 'path'>>,
  values: Record<string, unknown>,
  own: { chart: ChartSource; values: Record<string, unknown> },
): ChartRequest {
  return {
    kind: 'chart',
    release: pin.name,
    chart: own.chart.path ? own.chart : { ...pin, ...own.chart },
    valuesFrom: [JSON.stringify(values)],
    values: own.values,
    includeCrds: true,
  };
}
