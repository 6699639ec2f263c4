// The formula's monitoring and logging add-ons.
import { importImage, importResources, type Translation } from './addon.js';
import type { Context } from './context.js';

/** map.jinja's defaults, 0.3 and 0.6, are Slipway's too. */
function importThresholds({ draft, pillar }: Context, field: string): void {
  for (const level of ['minor', 'major']) {
    const source = pillar.at(`kubernetes.monitoring.instance_${level}_threshold_percent`);
    const share = source.value();
    if (share === undefined) continue;
    if (Number(share) >= 0 && Number(share) <= 1)
      draft.set(`${field}.${level}Percent`, Math.round(Number(share) * 100), source);
    else source.refuse('must be a share from 0 to 1', 'In spite of its name, write 0.3 for 30%.');
  }
}

export const prometheus: Translation = (context, addon, field) => {
  const server = addon.at('server');
  context.draft.copy(field, addon, { namespace: 'namespace' });
  context.draft.copy(field, server, {
    replicas: 'replicas',
    port: 'bind.port',
    retention: 'config.storage_local_retention',
    dataDirectory: 'config.host_data_dir',
  });
  importImage(context, `${field}.image`, server.at('image'), '2.0');
  importResources(context, field, server);
  importThresholds(context, `${field}.alertThresholds`);
  const directory = server.at('config.host_config_dir');
  directory.translate(`is not read: Slipway writes the configuration. Add to it under ${field}.config.`);
};

export const alertmanager: Translation = (context, addon, field) => {
  context.draft.copy(field, addon, { namespace: 'namespace', port: 'bind.port', dataDirectory: 'dir.host_data' });
  importImage(context, `${field}.image`, addon.at('image'), '0.16');
  addon.at('dir.host_config').translate(`is not read. Put your routes and receivers under ${field}.config.`);
};

export const telegraf: Translation = (context, addon, field) => {
  const { draft } = context;
  draft.copy(field, addon, { namespace: 'namespace' });
  importImage(context, `${field}.image`, addon.at('image'), '1.20');
  importResources(context, field, addon);
  for (const tag of addon.at('global_tags').entries())
    draft.set([...field.split('.'), 'globalTags', tag.name], tag.text(), tag);
  for (const setting of addon.at('agent').entries())
    draft.set([...field.split('.'), 'agent', setting.name], setting.value(), setting);
};

/** Fluentd 1 has these in a section of their own, under other names. */
const BUFFER_OPTIONS = ['buffer_chunk_limit', 'buffer_queue_limit', 'flush_interval', 'max_retry_wait', 'num_threads'];

export const fluentd: Translation = (context, addon, field) => {
  const { draft } = context;
  const aggregator = addon.at('aggregator');
  draft.copy(field, addon, { namespace: 'namespace' });
  draft.copy(field, aggregator, { replicas: 'replicas', port: 'bind.port', nodePort: 'bind.host_port' });
  importImage(context, `${field}.image`, aggregator.at('image'), '1.0');
  importResources(context, field, aggregator);
  const output = [...field.split('.'), 'elasticsearch'];
  for (const option of aggregator.at('config.output.elasticsearch').entries()) {
    const { name } = option;
    if (name === 'password')
      draft.set([...output, name], draft.file('elasticsearch-password', option.secret() ?? ''), option);
    else if (['host', 'port', 'scheme', 'user'].includes(name)) draft.set([...output, name], option.value(), option);
    else if (BUFFER_OPTIONS.includes(name))
      option.translate("is of Fluentd 0.12, and gives way to Fluentd's defaults.");
    else
      draft.set([...output, 'options', name === 'log_level' ? '@log_level' : name], option.value()?.toString(), option);
  }
};
