import type { Driver } from '../../model/drivers.js';
import { type Decision, decide } from '../../model/lifecycle.js';
import { type Changes, type Metadata, withChanges } from '../../model/objects.js';
import { type Letter, parseUp, type RequestType } from '../../model/requests.js';
import type { Settings } from '../../model/settings.js';
import { planUp } from '../../model/up.js';
import { defaultSettings } from '../../worker/settings-schema.js';

/** A time of day, such as `10:20` or `10:20:00.500`. */
export const at = (time: string) => Date.parse(`2027-01-05T${time}Z`);

/** One namespace, created at 10:00, played through the rules on a clock that the test turns. */
export class Story {
  now = at('10:00');
  settings: Settings;
  drivers: Driver[] = [];
  metadata: Metadata;
  last!: Decision;
  private memory = {};
  private count = 0;

  constructor(metadata: Partial<Metadata> = {}, settings: Partial<Settings> = {}) {
    this.settings = { ...defaultSettings(), ...settings };
    const labels = { 'curfew/ephemeral': 'true' };
    this.metadata = {
      name: 'pr-42',
      uid: 'u1',
      resourceVersion: '1',
      creationTimestamp: '2027-01-05T10:00:00Z',
      labels,
      ...metadata,
    };
  }

  /** Infinity where there is none. */
  get deadline() {
    return this.last.report.deadline === null ? Infinity : Date.parse(this.last.report.deadline);
  }

  /** The state and the deadline's time of day, such as `grace 10:25`. */
  get standing() {
    return `${this.last.report.state} ${this.last.report.deadline?.slice(11, 16) ?? ''}`.trim();
  }

  get answer() {
    return this.last.answers[0]!;
  }

  at(time: string) {
    this.now = at(time);
    return this;
  }

  look(letters: Letter[] = []) {
    const { metadata, drivers, memory, settings, now } = this;
    this.last = decide({ name: metadata.name, metadata, drivers, letters, memory, settings, now });
    this.memory = this.last.memory;
    metadata.annotations = withChanges(metadata.annotations, this.last.changes);
    return this;
  }

  letter(type: RequestType, input?: unknown, awaited = false): Letter {
    return {
      key: `letter-${++this.count}`,
      type,
      input,
      awaited,
      receivedAt: this.now,
      knownUid: this.last?.report.uid,
    };
  }

  /** As a signal. */
  send(type: RequestType, input?: unknown) {
    return this.look([this.letter(type, input)]);
  }

  /** As an update. */
  ask(type: RequestType, input?: unknown) {
    return this.look([this.letter(type, input, true)]);
  }

  planUp(options: object = {}) {
    const up = parseUp({ name: this.metadata.name, ...options });
    return planUp(up, this.letter('up'), this.metadata, this.settings, this.now);
  }

  up(options: object = {}) {
    const plan = this.planUp(options);
    if (plan.action !== 'renew') throw new Error(`up did not begin a run: ${JSON.stringify(plan)}`);
    return this.annotate(plan.annotations);
  }

  annotate(changes: Changes) {
    this.metadata.annotations = withChanges(this.metadata.annotations, changes);
    return this.look();
  }

  startDriver(name: string) {
    this.drivers.push({ id: `${name}${++this.count}`, name, createdAt: this.now - (this.now % 1000), state: 'active' });
    return this.look();
  }

  /** Changes the driver without a look, as when no worker runs. */
  finishUnseen(name: string, state: Driver['state'] = 'succeeded') {
    for (const driver of this.drivers) {
      if (driver.name === name && driver.state === 'active') Object.assign(driver, { state, finishedAt: this.now });
    }
    return this;
  }

  finish(name: string, state?: Driver['state']) {
    return this.finishUnseen(name, state).look();
  }

  finishAll(state: Driver['state']) {
    for (const { name } of this.drivers) this.finishUnseen(name, state);
    return this.look();
  }

  deleteDriver(name: string) {
    this.drivers = this.drivers.filter((driver) => driver.name !== name);
    return this.look();
  }

  loseWorkflow() {
    this.memory = {};
    return this.look();
  }
}
