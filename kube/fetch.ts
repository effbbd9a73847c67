// HTTP to anything but the API server, which goes by node:http so that a worker need not load undici (15 MB). These calls
// need redirects and a forwarding proxy, and Node's own fetch takes neither a proxy nor a CA.
import { unescape } from 'node:querystring';
import type { Dispatcher, RequestInit, Response } from 'undici';
import { abortable } from '../concurrency/abort.js';
import { MINUTE } from '../model/values/duration.js';
import { proxyFor } from './proxy.js';

/** A proxy variable that cannot be used. The message names the variable, and neither its value nor the URL. */
export class ProxyError extends Error {}

/** `fetch`, through the proxy that the environment names. `ca` takes the place of the system's authorities. */
export async function proxiedFetch(
  url: string | URL,
  { ca, ...init }: RequestInit & { ca?: string } = {},
): Promise<Response> {
  // Loaded here, because most workers never send such a request.
  const { Agent, fetch, Pool, ProxyAgent } = await import('undici');
  const tls = ca === undefined ? {} : { ca, allowPartialTrustChain: true };
  // Asked for each origin, since a redirect may lead to a host with another route.
  const factory = (origin: string | URL): Dispatcher => {
    const proxy = httpProxyFor(new URL(origin));
    if (!proxy) return new Pool(origin, { connect: tls });
    // Proxies commonly refuse CONNECT to any port but 443, so plain HTTP is forwarded.
    return new ProxyAgent({ uri: proxy.href, requestTls: tls, proxyTunnel: false });
  };
  const response = fetch(url, { ...init, dispatcher: new Agent({ factory }) });
  return init.signal ? untilAborted(response, init.signal) : response;
}

/**
 * undici loses a socket that is cut while it loads its parser. Nothing then keeps the process alive, and the request can
 * be garbage-collected before its signal rejects it.
 */
function untilAborted(response: Promise<Response>, signal: AbortSignal): Promise<Response> {
  const keepAlive = setInterval(() => {}, MINUTE);
  return abortable(response, signal).finally(() => clearInterval(keepAlive));
}

/** Calls a URL from the settings. The URL may be secret and errors enter histories, so they name `what` instead. */
export async function callEndpoint(
  what: string,
  address: string,
  request: { method?: string; headers: Record<string, string>; body?: string; ca?: string; signal: AbortSignal },
): Promise<Response> {
  const url = new URL(address);
  const headers = { ...request.headers };
  if (url.username || url.password) {
    headers.authorization ??= `Basic ${Buffer.from(unescape(`${url.username}:${url.password}`)).toString('base64')}`;
    url.username = url.password = '';
  }
  // A followed redirect becomes a GET with no body, and a login page's 200 would pass for a delivery.
  return proxiedFetch(url, { method: 'POST', ...request, headers, redirect: 'manual' }).catch(
    (error: Error & { cause?: { code?: string } }) => {
      if (error.cause instanceof ProxyError) throw error.cause;
      throw new Error(`${what} did not answer (${proxyRefusal(error) ?? error.cause?.code ?? error.name})`);
    },
  );
}

/** The proxy's refusal, if that is why `proxiedFetch` failed. undici buries it among the error's causes. */
export function proxyRefusal(error: unknown): string | undefined {
  if (!(error instanceof Error)) return undefined;
  const [, status] = /^Proxy [\w ]+\((\d+)\)/.exec(error.message) ?? [];
  return status ? `the proxy answered ${status}` : proxyRefusal(error.cause);
}

function httpProxyFor(url: URL): URL | undefined {
  try {
    const proxy = proxyFor(url);
    if (!proxy?.protocol.startsWith('socks')) return proxy;
  } catch (error) {
    throw new ProxyError((error as Error).message);
  }
  throw new ProxyError('only the API server can be reached through a SOCKS proxy. Add this host to NO_PROXY.');
}
