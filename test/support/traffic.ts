// How tests tell a worker's requests apart, and count them.
import type { ProxiedRequest } from './proxy.js';

export const isDeleteIn = (namespace: string) => (request: ProxiedRequest) =>
  request.method === 'DELETE' && request.path.includes(`/namespaces/${namespace}/`);

export const isListOf = (namespace: string, plural: string) => (request: ProxiedRequest) =>
  request.method === 'GET' && !request.isWatch && request.path.endsWith(`/namespaces/${namespace}/${plural}`);

/** The most deletes that a rate allows from `since` until now: a second's worth may go at once. */
export const allowance = (perSecond: number, since: number) => perSecond * (1 + (Date.now() - since) / 1000);
