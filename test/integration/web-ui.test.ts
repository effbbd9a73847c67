import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { chromium } from 'playwright-core';
import { expect, onTestFinished, test } from 'vitest';
import { deadlineOf, DRIVER, objectsOf } from '../support/objects.js';
import { startStack } from '../support/stack.js';
import { until } from '../support/wait.js';

function findBrowser() {
  const folders = (process.env.PATH ?? '').split(delimiter);
  const onPath = ['chromium', 'chromium-browser', 'google-chrome'].flatMap((name) =>
    folders.map((folder) => join(folder, name)),
  );
  const found = process.env.CHROME_PATH ?? onPath.find((file) => existsSync(file));
  if (!found) throw new Error('this test needs Chromium or Chrome: put it on PATH, or set CHROME_PATH.');
  return found;
}

test(
  'the Web UI shows the state, the deadline and why, and its signal form extends',
  { timeout: 240_000 },
  async () => {
    const stack = await startStack({ temporal: { ui: true } });
    onTestFinished(() => stack.stop());
    await stack.startWorker();
    const cluster = objectsOf(stack);
    const hostile = '**ops** <img src=x> [click](https://example.com) {namespace}';
    await stack.curfew.up('markup', { owner: hostile, link: 'javascript:alert(1)' });
    await stack.curfew.up('pr-42', {
      timeout: '2h',
      failureGrace: '4h',
      owner: 'payments',
      link: 'https://example.com/pull/42',
    });
    await cluster.createPod('pr-42', 'e2e', DRIVER);
    await cluster.finishPod('pr-42', 'e2e', 'Failed');
    const before = await cluster.untilState('pr-42', 'grace');

    const browser = await chromium.launch({ executablePath: findBrowser(), args: ['--disable-quic'] });
    onTestFinished(() => browser.close());
    const page = await browser.newPage({ viewport: { width: 1280, height: 860 } });
    page.setDefaultTimeout(60_000);
    await page.route(
      (url) => url.hostname !== '127.0.0.1',
      (route) => route.abort(),
    );
    // The UI renders Markdown in frames of its own.
    const untilShown = (text: string) =>
      until(
        async () => {
          const shown = (await Promise.all(page.frames().map((frame) => frame.locator('body').innerText()))).join('\n');
          if (!shown.includes(text)) throw new Error(shown);
          return shown;
        },
        { timeout: 60_000, what: `the page to show ${text}` },
      );
    const workflows = `${stack.temporal.uiUrl}/namespaces/default/workflows`;
    const openMetadata = async (name: string) => {
      await page.goto(`${workflows}/default.namespace.${name}`);
      await page.getByRole('tab', { name: 'User Metadata' }).click();
    };

    await openMetadata('markup');
    await untilShown(`Owner: ${hostile}`);
    const links = await Promise.all(
      page
        .frames()
        .map((frame) => frame.locator('a[href^="javascript"], a[href*="example.com"], img[src="x"]').count()),
    );
    expect(Math.max(...links)).toBe(0);

    await page.goto(
      `${workflows}?query=${encodeURIComponent("CurfewState = 'grace' AND CurfewDeadline > '2020-01-01T00:00:00Z'")}`,
    );
    expect(await untilShown('default.namespace.pr-42')).not.toContain('default.namespace.markup');

    await openMetadata('pr-42');
    await untilShown('Deletes the namespace pr-42 at its deadline');
    const shown = await untilShown('pr-42: grace');
    for (const text of [before.deadline!.slice(0, 19), 'driver e2e failed at', 'payments', 'curfew extend pr-42 30m'])
      expect(shown).toContain(text);
    if (process.env.SCREENSHOT) await page.screenshot({ path: process.env.SCREENSHOT });

    await page.getByRole('button', { name: 'More Actions' }).click();
    await page.getByRole('menuitem', { name: 'Send a Signal' }).click();
    const form = page.getByRole('dialog').filter({ hasText: 'Send a Signal' });
    await form.getByTestId('signal-select-button').click();
    await page.getByRole('option', { name: 'extend' }).click();
    await form.locator('.cm-content').fill('"30m"');
    await form.getByRole('button', { name: 'Submit' }).click();
    const keptUntil = await until(async () => (await cluster.annotations('pr-42'))['curfew/keep-until']);
    expect(Date.parse(keptUntil)).toBe(deadlineOf(before) + 1_800_000);
  },
);
