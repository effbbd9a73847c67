import { SECOND } from '../model/values/duration.js';

/** Few, so that a burst reuses connections and does not pay for a TLS handshake with each request. */
const MAX_FRESH = 32;
/** A request that has taken this long no longer counts as fresh, so the next ones need not wait for it. */
const SLOW_AFTER = SECOND;
/** Slow ones included. A server that is slow for all is sent no more than this. */
const MAX_OPEN = 256;

/** Bounds the requests in flight, first come, first served. */
export class RequestLimit {
  private fresh = 0;
  private open = 0;
  private readonly waiting = new Set<() => void>();

  constructor(
    private readonly maxFresh = MAX_FRESH,
    private readonly maxOpen = MAX_OPEN,
  ) {}

  get hasWaiting(): boolean {
    return this.waiting.size > 0;
  }

  /** Waits for room. Call the result when the request is over. */
  async acquire(signal: AbortSignal): Promise<() => void> {
    signal.throwIfAborted();
    if (this.hasRoom) return this.take();
    return new Promise((resolve, reject) => {
      const admit = (): void => resolve(this.take());
      this.waiting.add(admit);
      signal.addEventListener('abort', () => this.waiting.delete(admit) && reject(signal.reason as Error));
    });
  }

  private get hasRoom(): boolean {
    return this.fresh < this.maxFresh && this.open < this.maxOpen;
  }

  private take(): () => void {
    let state: 'fresh' | 'slow' | 'over' = 'fresh';
    this.fresh++;
    this.open++;
    const timer = setTimeout(() => {
      state = 'slow';
      this.fresh--;
      this.admitWaiting();
    }, SLOW_AFTER);
    return () => {
      if (state === 'over') return;
      clearTimeout(timer);
      if (state === 'fresh') this.fresh--;
      state = 'over';
      this.open--;
      this.admitWaiting();
    };
  }

  private admitWaiting(): void {
    for (const admit of this.waiting) {
      if (!this.hasRoom) return;
      this.waiting.delete(admit);
      admit();
    }
  }
}
