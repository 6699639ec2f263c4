// Reaches an earlier release's embedded engine with that release's own code: release-engine.js DIRECTORY CLUSTER VERB
import { createRequire } from 'node:module';
import process from 'node:process';

const [directory, cluster, verb] = process.argv.slice(2);
const { openEngine, stopEngine } = await import(`${directory}/dist/workers/engine.js`);

if (verb === 'stop') {
  await stopEngine();
} else {
  const { historyToJSON } = createRequire(`${directory}/`)('@temporalio/common/lib/proto-utils');
  const engine = await openEngine({ cluster, worker: 'none' });
  process.stdout.write(historyToJSON(await engine.client.workflow.getHandle(cluster).fetchHistory()));
  await engine.close();
}
