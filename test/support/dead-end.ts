import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';

/** A loopback port where nothing is served: each connection is cut, or with `silent` left hanging. */
export async function startDeadEnd({ silent = false } = {}) {
  const server = createServer((socket) => (silent ? socket.on('error', () => {}).resume() : socket.destroy()));
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  return { address: `127.0.0.1:${(server.address() as AddressInfo).port}`, stop: () => void server.close() };
}
