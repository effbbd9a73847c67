import { setTimeout as delay } from 'node:timers/promises';
import type { Connection } from '@temporalio/client';
import { grpcCode, type Link } from '../client/temporal.js';
import { messageOf } from '../model/text.js';
import { DEADLINE_ATTRIBUTE, STATE_ATTRIBUTE } from '../workflows/contract.js';
import type { Logger } from './logger.js';

// The values of Temporal's IndexedValueType.
const WANTED = { [STATE_ATTRIBUTE]: 2, [DEADLINE_ATTRIBUTE]: 6 };
const INVALID_ARGUMENT = 3;

export const REGISTER_COMMAND = `temporal operator search-attribute create --name ${STATE_ATTRIBUTE} --type Keyword --name ${DEADLINE_ATTRIBUTE} --type Datetime`;

/** Why workflows may not set the search attributes; undefined if they may. */
export async function searchAttributeProblem(link: Link): Promise<string | undefined> {
  const { namespace } = link.target;
  // Registering answers OK for a name that has another type. Temporal Cloud does not offer this list.
  const listed = await link
    .call(({ connection }) => operator(connection).listSearchAttributes({ namespace }))
    .catch(() => undefined);
  const clash = Object.entries(WANTED).find(([name, type]) => Number(listed?.customAttributes[name] ?? type) !== type);
  if (clash) return `the search attribute ${clash[0]} exists with another type`;
  try {
    const query = `${STATE_ATTRIBUTE} = 'none' AND ${DEADLINE_ATTRIBUTE} < '2000-01-01T00:00:00Z' AND WorkflowId = 'none'`;
    await link.call((client) => client.workflow.count(query));
    return undefined;
  } catch (error) {
    if (grpcCode(error) !== INVALID_ARGUMENT) throw error;
    return `the search attributes ${STATE_ATTRIBUTE} and ${DEADLINE_ATTRIBUTE} are not registered`;
  }
}

function operator(connection: Link['client']['connection']): Connection['operatorService'] {
  return (connection as Connection).operatorService;
}

/** Whether workflows may set the search attributes. Deletion works either way. */
export class SearchAttributes {
  usable = false;
  private warned?: string;

  constructor(
    private readonly link: Link,
    private readonly logger: Logger,
  ) {}

  /** Registers them if they are missing, as they are again after a lost database. */
  async ensure(): Promise<void> {
    let problem = await searchAttributeProblem(this.link);
    this.usable = problem === undefined;
    if (problem?.endsWith('not registered')) problem = await this.register();
    this.usable = problem === undefined;
    if (problem !== undefined && problem !== this.warned) {
      this.logger.warn(
        `${problem}. All works without them, but the Web UI cannot filter by them. To add them: ${REGISTER_COMMAND}`,
      );
    }
    this.warned = problem;
  }

  private async register(): Promise<string | undefined> {
    const { link } = this;
    try {
      await link.call(({ connection }) =>
        operator(connection).addSearchAttributes({ namespace: link.target.namespace, searchAttributes: WANTED }),
      );
    } catch (error) {
      return `the search attributes could not be registered: ${messageOf(error)}`;
    }
    // They take a moment to show.
    for (let tries = 0; tries < 30 && (await searchAttributeProblem(link)) !== undefined; tries++) await delay(150);
    return searchAttributeProblem(link);
  }
}
