// The SDK fails a workflow task, again and again, on a signal that it cannot decode or whose name it reserves.
// These two hooks turn both into ordinary bad signals, which the inbox refuses.
import { defaultPayloadConverter, type Payload, type PayloadConverter } from '@temporalio/common';
import type { WorkflowInterceptors } from '@temporalio/workflow';

export const payloadConverter: PayloadConverter = {
  toPayload: (value) => defaultPayloadConverter.toPayload(value),
  fromPayload<T>(payload: Payload): T {
    try {
      const value = defaultPayloadConverter.fromPayload<T>(payload);
      if (!(value instanceof Uint8Array)) return value;
    } catch {
      // Refused below, like binary data.
    }
    return '(data that is not JSON)' as T;
  },
};

export function interceptors(): WorkflowInterceptors {
  return {
    internals: [
      {
        activate(input, next): void {
          for (const { signalWorkflow } of input.activation.jobs ?? []) {
            if (signalWorkflow?.signalName?.startsWith('__'))
              signalWorkflow.signalName = `(${signalWorkflow.signalName})`;
          }
          next(input);
        },
      },
    ],
  };
}
