import { expect, test } from 'vitest';
import { Metrics } from '../../worker/metrics.js';
import { startService } from '../../worker/service.js';
import { defaultSettings } from '../support/default-settings.js';

test('a service whose signal has already fired does not start', async () => {
  const signal = AbortSignal.abort(new Error('Temporal has crashed'));
  const options = { settings: defaultSettings(), kube: { kubeconfig: '/no/such/file' }, signal };
  await expect(startService(options as never)).rejects.toThrow('Temporal has crashed');
});

test('a watch that has stopped leaves no age behind for an alert', async () => {
  const metrics = new Metrics('default');
  const scrape = (...names: string[]) => {
    const watches = names.map((name) => ({ name, currentAt: 0, isOptional: true }));
    return metrics.text({ watches, isPaused: false, awaitingApproval: 0, isReady: true, asleep: [] });
  };
  expect(await scrape('pods', 'widgets')).toContain('watch="widgets"');
  expect((await scrape('pods')).match(/watch="\w+"/g)).toEqual(['watch="pods"']);
});
