import { randomInt } from 'node:crypto';
import { createSocket } from 'node:dgram';
import http from 'node:http';
import https from 'node:https';
import { createServer } from 'node:net';
import { text } from 'node:stream/consumers';

export const LOOPBACK = '127.0.0.1';

/** Resolves with the error code that listening on a loopback port gives, if any. */
export function listenProblem(port: number): Promise<string | undefined> {
  return new Promise((resolve) => {
    const server = createServer();
    server.on('error', (error: NodeJS.ErrnoException) => resolve(error.code));
    server.listen(port, LOOPBACK, () => server.close(() => resolve(undefined)));
  });
}

/**
 * Holds the UDP port of that number until this process ends. So no other sandbox picks the TCP port while its server is
 * starting or stopped. Resolves with the error code, if any.
 */
function reserve(port: number): Promise<string | undefined> {
  return new Promise((resolve) => {
    const socket = createSocket('udp4').unref();
    socket.on('error', (error: NodeJS.ErrnoException) => socket.close(() => resolve(error.code)));
    socket.bind(port, LOOPBACK, () => resolve(undefined));
  });
}

/** Picks below the kernel's range for outgoing connections, so that none takes the port while its server restarts. */
export async function freePort(): Promise<number> {
  let problem;
  for (let attempt = 0; attempt < 100; attempt++) {
    const port = randomInt(12_000, 32_000);
    problem = (await reserve(port)) ?? (await listenProblem(port));
    if (!problem) return port;
  }
  throw new Error(`found no free port on ${LOOPBACK} (${problem}). Check that the loopback interface is up.`);
}

/** A readiness check: whether a GET answers 200 with a body that includes `expected`. Throws if there is no answer. */
export async function answers(url: string, expected = '', options: https.RequestOptions = {}): Promise<boolean> {
  const { get } = url.startsWith('https:') ? https : http;
  const response = await new Promise<http.IncomingMessage>((resolve, reject) => {
    get(url, { ...options, agent: false, signal: AbortSignal.timeout(5000) }, resolve).on('error', reject);
  });
  return (await text(response)).includes(expected) && response.statusCode === 200;
}
