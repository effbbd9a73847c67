import { setTimeout as sleep } from 'node:timers/promises';
import { DRIVER, EPHEMERAL, namespacePath, podSpec } from '../../support/objects.js';
import type { ProxiedRequest } from '../../support/proxy.js';
import type { Dice } from '../dice.js';
import type { NamespaceLife } from '../ledger.js';
import { create, insist, sleepUntil, type World } from '../world.js';
import { Handle, iso } from './handle.js';
import { anyWay, bide, expireEarly, extendAtRandom, holdForAWhile, whileLive } from './steps.js';

export class Ephemeral extends Handle {
  declare readonly life: NamespaceLife;
  run?: string;

  constructor(
    world: World,
    name: string,
    readonly timeout: number,
  ) {
    super(world, name, { name, requests: [] });
    world.ledger.namespaces.push(this.life);
  }

  /** The first `up` creates it; a later one renews it. */
  up() {
    const { name, uid } = this.life;
    return this.enter({ type: 'up', via: 'update', span: this.timeout }, async () => {
      const options = { timeout: `${this.timeout}ms`, existing: uid !== undefined, uid };
      const receipt = await this.world.stack.curfew.up(name, options);
      if ((this.life.uid ??= receipt.uid) !== receipt.uid) return undefined;
      this.run = receipt.run;
      return this.read(receipt);
    });
  }

  async begin(how: 'up' | 'api', replaces?: string) {
    const { name } = this.life;
    if (how === 'up') {
      this.world.unanswered++;
      await insist(`up ${name}`, () => this.up()).finally(() => this.world.unanswered--);
    } else {
      const metadata = { name, labels: EPHEMERAL, annotations: { 'curfew/timeout': `${this.timeout}ms` } };
      const { uid, creationTimestamp } = await create(this.world, '/api/v1/namespaces', { metadata }, replaces);
      this.life.uid = uid;
      this.deadline = Date.parse(creationTimestamp) + this.timeout;
    }
    this.world.began(`namespace (${how})`);
  }

  async isGoing() {
    return (await this.world.stack.kube.get(namespacePath(this.life.name)))?.status.phase !== 'Active';
  }

  isDeleteOfIt = ({ method, path }: ProxiedRequest) => method === 'DELETE' && path === namespacePath(this.life.name);
}

type Script = (namespace: Ephemeral, dice: Dice) => Promise<unknown>;

const holdAndResume: Script = async (namespace, dice) => {
  await bide(namespace, dice);
  const held = await namespace.steer('cancel', anyWay(dice));
  await sleepUntil(namespace.deadline + dice.between(-1000, 2500));
  // Curfew can give a grace only for the removal of a hold that it knows of.
  if (held && !held.stored && dice.chance(0.5)) {
    await namespace.annotate('resume', undefined, () => ({ 'curfew/hold': null }));
  } else await namespace.steer('resume', anyWay(dice));
};

const renew: Script = async (namespace, dice) => {
  const { run } = namespace;
  if (dice.chance(0.3)) await namespace.steer('done', 'update', {}, { run });
  await bide(namespace, dice);
  if (!(await namespace.up()) || run === undefined) return;
  await namespace.steer(dice.pick(['expire', 'done']), anyWay(dice), { stale: true }, { run });
};

const runDriver: Script = async (namespace, dice) => {
  const { kube } = namespace.world.stack;
  const pods = `${namespacePath(namespace.life.name)}/pods`;
  const driver = await kube.post(pods, { metadata: { name: 'e2e', labels: DRIVER }, spec: podSpec() }).catch(() => {});
  if (!driver) return;
  await bide(namespace, dice);
  const exitCode = dice.pick([0, 1]);
  const state = { terminated: { exitCode, finishedAt: iso(Date.now()) } };
  const container = { name: 'main', state, image: 'none', imageID: '', ready: false, restartCount: 0 };
  const status = { phase: exitCode ? 'Failed' : 'Succeeded', containerStatuses: [container] };
  const driverCreatedAt = Date.parse(driver.metadata.creationTimestamp);
  await namespace.enter({ type: 'finish', via: 'cluster', driverCreatedAt }, () =>
    kube.patch(`${pods}/e2e/status`, { status }).then(() => ({})),
  );
  if (dice.chance(0.4)) await extendAtRandom(namespace, dice);
};

const reportDone: Script = async (namespace, dice) => {
  if (dice.chance(0.4)) await extendAtRandom(namespace, dice);
  await bide(namespace, dice);
  await namespace.steer('done', anyWay(dice), {}, { failed: dice.chance(0.3), run: namespace.run });
};

const blockAndCorrect: Script = async (namespace, dice) => {
  const setTimeoutTo = (value: string) =>
    insist('an edit', () => namespace.edit(() => ({ annotations: { 'curfew/timeout': value } })).then(() => true));
  await setTimeoutTo(dice.pick(['10ay', '30', '0s', '-5m']));
  await sleepUntil(namespace.deadline + 1500);
  await setTimeoutTo(`${namespace.timeout}ms`);
};

const release: Script = async (namespace, dice) => {
  await bide(namespace, dice);
  await namespace.edit(() => ({ labels: { 'curfew/ephemeral': dice.pick([null, 'false']) } })).catch(() => {});
};

const reuseName: Script = async (namespace, dice) => {
  const { world, life, timeout } = namespace;
  const path = namespacePath(life.name);
  if (dice.chance(0.4)) {
    life.deletedByHand = true;
    await insist('a delete by hand', () => world.stack.kube.delete(path).then(() => true));
  }
  await insist(`${life.name} to go`, () => world.windingDown || namespace.isGoing());
  if (world.windingDown) return;
  const successor = new Ephemeral(world, life.name, timeout);
  await successor.begin(dice.pick(['up', 'api']), life.uid);
  await whileLive(successor, () => extendAtRandom(successor, dice));
};

/** An annotation lands between curfew's last read and its DELETE. Only the preconditions can save it. */
const raceTheDelete: Script = async (namespace) => {
  const remove = namespace.world.stack.proxy.intercept(async (request) => {
    if (!namespace.isDeleteOfIt(request)) return;
    remove();
    await namespace.keepUntil(Date.now() + namespace.world.provocationSpan);
  });
};

/** A signal arrives after the deadline, while the delete keeps failing. */
const refuseTheDelete: Script = async (namespace) => {
  const { world, life } = namespace;
  let from: number | undefined;
  let answered = false;
  const remove = world.stack.proxy.intercept((request) => {
    if (!namespace.isDeleteOfIt(request)) return;
    from ??= Date.now();
    // An attempt that was under way when the signal arrived may lose to nothing but a failure.
    if (answered) remove();
    return { status: 503 };
  });
  // It may have been deleted already, if the answer to its `up` came late.
  await insist(`a DELETE of ${life.name}`, () => world.windingDown || from || namespace.isGoing());
  if (from === undefined) return remove();
  await namespace.steer('extend', 'signal', { until: Date.now() + 6000 });
  life.undeletable = { from, to: Date.now() };
  answered = true;
};

const SCRIPTS: Record<string, Script> = {
  raced: raceTheDelete,
  undeletable: refuseTheDelete,
  reused: reuseName,
  extended: extendAtRandom,
  resumed: holdAndResume,
  held: (namespace, dice) =>
    dice.chance(0.3) ? namespace.steer('cancel', anyWay(dice)) : holdForAWhile(namespace, dice),
  renewed: renew,
  driven: runDriver,
  done: reportDone,
  expired: expireEarly,
  blocked: blockAndCorrect,
  released: release,
  untouched: () => sleep(0),
};

export const NAMESPACE_SCRIPTS = Object.keys(SCRIPTS);

export async function liveNamespace(world: World, script: string, name: string, dice: Dice) {
  const namespace = new Ephemeral(world, name, dice.between(3000, 7000));
  await namespace.begin(dice.pick(['up', 'api']));
  await whileLive(namespace, () => SCRIPTS[script]!(namespace, dice));
}
