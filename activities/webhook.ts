import { unescape } from 'node:querystring';
import { ApplicationFailure } from '@temporalio/common';
import { MINUTE, SECOND } from '../model/duration.js';
import type { Announcement } from '../model/notices.js';

/** Posts one announcement. Its errors enter the history, so they never quote the URL, which is often a secret. */
export async function postWebhook(address: string, announcement: Announcement, signal: AbortSignal): Promise<void> {
  const url = new URL(address);
  const headers: Record<string, string> = { 'content-type': 'application/json' };
  if (url.username || url.password) {
    const credentials = unescape(`${url.username}:${url.password}`);
    headers.authorization = `Basic ${Buffer.from(credentials).toString('base64')}`;
    url.username = url.password = '';
  }
  const body = JSON.stringify(announcement);
  // A followed redirect becomes a GET with no body, and a login page's 200 would pass for a delivery.
  const response = await fetch(url, { method: 'POST', headers, body, signal, redirect: 'manual' }).catch(
    (error: Error & { cause?: { code?: string } }) => {
      throw ApplicationFailure.retryable(`the webhook did not answer (${error.cause?.code ?? error.name})`);
    },
  );
  await response.body?.cancel();
  if (response.ok) return;
  const retryAfter = Number(response.headers.get('retry-after'));
  throw ApplicationFailure.create({
    message: `the webhook answered ${response.status}`,
    nonRetryable: response.status < 500 && ![408, 429].includes(response.status),
    // The workflow stays open until its announcements are over.
    nextRetryDelay: retryAfter > 0 ? Math.min(retryAfter * SECOND, MINUTE) : undefined,
  });
}
