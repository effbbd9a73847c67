export type ErrorCode =
  /** The input is wrong. Nothing was sent. */
  | 'invalid'
  /** The worker said no. */
  | 'refused'
  | 'not-found'
  /** Temporal did not answer, or would not serve. */
  | 'unreachable'
  | 'no-worker'
  /** The worker could not read or write the cluster. */
  | 'failed';

export class CurfewError extends Error {
  override name = 'CurfewError';

  constructor(
    readonly code: ErrorCode,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}
