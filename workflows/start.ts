import { ApplicationFailure, workflowInfo } from '@temporalio/workflow';
import { InvalidInput, tryParse } from '../model/invalid.js';
import { quote } from '../model/text.js';
import { clusterOf, FAILURE, type Subject, workflowIdOf } from './contract.js';

export function thisCluster(): string {
  return clusterOf(workflowInfo());
}

/** Runs a parser, and fails the workflow or update with its refusal. */
export function orFail<T>(parse: () => T): T {
  const { value, problem } = tryParse(parse);
  if (problem !== undefined) throw ApplicationFailure.nonRetryable(problem, FAILURE.invalid);
  return value;
}

/** The id is what makes a workflow the only one for its subject, so it has to match the input. */
export function checkId(subject: Subject): void {
  const { workflowId } = workflowInfo();
  const expected = workflowIdOf(thisCluster(), subject);
  orFail(() => {
    if (workflowId === expected) return;
    const field = subject.kind === 'config' ? 'namespace' : 'name';
    throw new InvalidInput(
      `the workflow id is ${quote(workflowId)}, but for the ${field} ${subject.name} it must be ${expected}.`,
    );
  });
}

export function refusal(text: string): ApplicationFailure {
  return ApplicationFailure.nonRetryable(text, FAILURE.refused);
}
