import type { IncomingMessage } from 'node:http';
import type { V1Status } from '@kubernetes/client-node';
import { SECOND } from '../model/values/duration.js';
import { objectIn } from '../model/values/fields.js';
import { printable, truncate } from '../model/values/text.js';

/** A request that failed. `code` is 0 where no answer came. */
export class KubeError extends Error {
  override name = 'KubeError';

  constructor(
    /** The verb and resource, such as `delete namespaces`. */
    action: string,
    cause: string,
    readonly code = 0,
    /** The server's own Status. A proxy's error page has none. */
    readonly status?: V1Status,
    readonly retryAfter?: number,
  ) {
    super(`cannot ${action}: ${printable(truncate(cause, 400))}`);
  }

  static from(action: string, response: IncomingMessage, body: string): KubeError {
    const code = response.statusCode ?? 0;
    const answer = objectIn<V1Status>(body);
    const status = answer?.kind === 'Status' ? answer : undefined;
    const said = status?.message ?? response.statusMessage ?? '';
    const cause = /cannot \w+ resource/.test(said) ? "curfew's role lacks that permission (403)" : `${said} (${code})`;
    return new KubeError(action, cause, code, status, parseRetryAfter(response.headers['retry-after']));
  }

  /** Whether the API server says that the object is missing. A 404 from a proxy or for a bad path does not count. */
  get isGone(): boolean {
    return this.code === 404 && this.status?.reason === 'NotFound' && Boolean(this.status.details?.name);
  }

  /** Whether the same request may well succeed a moment later. A rotated token gives one 401. */
  get isPassing(): boolean {
    return this.code === 0 || this.code === 401 || this.code === 429 || this.code >= 500;
  }
}

/** Loading the kubeconfig's credentials failed, so nothing was sent. Callers treat it as a 401. */
export class CredentialError extends KubeError {
  constructor(action: string, cause: string) {
    super(action, cause, 401);
  }
}

/** Whether the API server answered with one of these HTTP codes. */
export function hasCode(error: unknown, ...codes: number[]): error is KubeError {
  return error instanceof KubeError && codes.includes(error.code);
}

/** Retry-After is in seconds, or a date. */
export function parseRetryAfter(header: string | null | undefined, now = Date.now()): number | undefined {
  const wait = Number(header) * SECOND || Date.parse(header ?? '') - now;
  return wait > 0 ? Math.ceil(wait) : undefined;
}
