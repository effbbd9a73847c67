import { setTimeout as delay } from 'node:timers/promises';
import type { Connection } from '@temporalio/client';
import { GRPC, grpcCode } from '../../client/grpc.js';
import type { TemporalClient } from '../../client/temporal.js';
import { ATTRIBUTE_NAMES, DEADLINE_ATTRIBUTE } from '../../model/status/attributes.js';
import { messageOf } from '../../model/values/text.js';
import type { Logger } from '../logging/logger.js';

// `code` is Temporal's IndexedValueType.
const KEYWORD = { type: 'Keyword', code: 2, condition: "= 'none'" };
const DATETIME = { type: 'Datetime', code: 6, condition: "< '2000-01-01T00:00:00Z'" };

const WANTED = ATTRIBUTE_NAMES.map((name) => ({ name, ...(name === DEADLINE_ATTRIBUTE ? DATETIME : KEYWORD) }));
type Attribute = (typeof WANTED)[number];

const REGISTER_COMMAND = `temporal operator search-attribute create ${WANTED.map(({ name, type }) => `--name ${name} --type ${type}`).join(' ')}`;

interface Survey {
  missing: Attribute[];
  /** Those that exist with another type. */
  clashing: Attribute[];
}

async function areRegistered(temporal: TemporalClient, attributes: Attribute[]): Promise<boolean> {
  const query = [...attributes.map(({ name, condition }) => `${name} ${condition}`), "WorkflowId = 'none'"];
  try {
    await temporal.call((client) => client.workflow.count(query.join(' AND ')));
    return true;
  } catch (error) {
    if (grpcCode(error) !== GRPC.invalidArgument) throw error;
    return false;
  }
}

async function survey(temporal: TemporalClient): Promise<Survey> {
  const { namespace } = temporal.endpoint;
  // Registering answers OK for a name that has another type. Temporal Cloud does not offer this list.
  const listed = await temporal
    .call(({ connection }) => (connection as Connection).operatorService.listSearchAttributes({ namespace }))
    .catch(() => undefined);
  const clashing = WANTED.filter(({ name, code }) => Number(listed?.customAttributes[name] ?? code) !== code);
  const others = WANTED.filter((each) => !clashing.includes(each));
  const missing: Attribute[] = [];
  if (!(await areRegistered(temporal, others)))
    for (const each of others) if (!(await areRegistered(temporal, [each]))) missing.push(each);
  return { missing, clashing };
}

function problemOf({ missing, clashing: [clash] }: Survey): string | undefined {
  if (clash) return `the search attribute ${clash.name} exists with another type`;
  if (missing.length === 0) return undefined;
  const names = missing.map(({ name }) => name).join(', ');
  return `the search ${missing.length === 1 ? `attribute ${names} is` : `attributes ${names} are`} not registered`;
}

/** Why workflows may not set all the search attributes; undefined if they may. */
export async function searchAttributeProblem(
  temporal: TemporalClient,
): Promise<{ detail: string; fix: string } | undefined> {
  const found = await survey(temporal);
  const detail = problemOf(found);
  const first = found.clashing.length > 0 ? 'Remove it, then' : 'Start a worker, or';
  return detail === undefined ? undefined : { detail, fix: `${first} run: ${REGISTER_COMMAND}` };
}

/** Knows which search attributes workflows may set. Deletion works with none of them. */
export class AttributeRegistry {
  usable: string[] = [];
  private warned?: string;

  constructor(
    private readonly temporal: TemporalClient,
    private readonly logger: Logger,
  ) {}

  /** Registers those that are missing, also after a lost database. If the check fails, workflows set none. */
  async ensure(): Promise<void> {
    let warning: string | undefined;
    try {
      const problem = await this.check();
      const effect = 'All works without them, but the Web UI cannot filter by them.';
      if (problem) warning = `${problem}. ${effect} To add them: ${REGISTER_COMMAND}`;
    } catch (error) {
      this.usable = [];
      warning = `cannot check the search attributes, so they are not set for now: ${messageOf(error)}`;
    }
    if (warning !== undefined && warning !== this.warned) this.logger.warn(warning);
    this.warned = warning;
  }

  private async check(): Promise<string | undefined> {
    const found = await this.refresh();
    if (found.missing.length === 0) return problemOf(found);
    const { added, problem } = await this.register(found.missing);
    if (added.length === 0) return problem;
    // Temporal accepts new attributes in a query only after a moment.
    for (let tries = 0; tries < 30 && !(await areRegistered(this.temporal, added)); tries++) await delay(150);
    const after = await this.refresh();
    return problem ?? problemOf(after);
  }

  private async refresh(): Promise<Survey> {
    const found = await survey(this.temporal);
    const unusable = [...found.missing, ...found.clashing];
    this.usable = WANTED.flatMap((each) => (unusable.includes(each) ? [] : each.name));
    return found;
  }

  /** A SQL store has only ten Keyword columns, so if not all fit, the last are left out. */
  private async register(missing: Attribute[]): Promise<{ added: Attribute[]; problem?: string }> {
    const { temporal } = this;
    const searchAttributes = Object.fromEntries(missing.map(({ name, code }) => [name, code]));
    try {
      await temporal.call(({ connection }) =>
        (connection as Connection).operatorService.addSearchAttributes({
          namespace: temporal.endpoint.namespace,
          searchAttributes,
        }),
      );
      return { added: missing };
    } catch (error) {
      const mayFit = grpcCode(error) === GRPC.invalidArgument && missing.length > 1;
      const added = mayFit ? (await this.register(missing.slice(0, -1))).added : [];
      return { added, problem: `the search attributes could not be registered: ${messageOf(error)}` };
    }
  }
}
