// Follows namespaces and their drivers, for the lifecycle and finalizer workflows.
import { DRIVER_KINDS } from '../../activities/drivers.js';
import { NAMESPACES } from '../../activities/kube/resources.js';
import { readDialects } from '../../model/dialects.js';
import type { Driver } from '../../model/drivers.js';
import { finalizeTime } from '../../model/finalization.js';
import { fingerprint, GONE, recordPrint } from '../../model/fingerprint.js';
import { DRIVER_SELECTORS } from '../../model/keys.js';
import type { Job, Namespace, Pod } from '../../model/objects.js';
import { isEphemeral, whyOffLimits } from '../../model/policy.js';
import type { Settings } from '../../model/settings.js';
import type { Logger } from '../logger.js';
import { Mirror } from './mirror.js';
import type { Nudge, Nudger } from './nudger.js';
import type { Watches } from './watches.js';

interface Entry {
  /** For an ephemeral namespace, the fingerprint of its record. */
  print?: string;
  /** When it is handed to a finalizer, if it is. */
  finalizeAt?: number;
  /** For one that may have a finalizer at work: any change is worth a look. */
  version?: string;
}

export class NamespaceWatcher {
  private readonly namespaces: Mirror<Namespace, Entry>;
  private readonly drivers: Mirror<Pod & Job, Driver>[] = [];
  /** What workflows have just seen for themselves. An event that only echoes it wakes nobody. */
  private readonly seen = new Map<string, string>();
  private readonly warned = new Set<string>();

  constructor(
    private readonly settings: Settings,
    private readonly nudger: Nudger,
    private readonly logger: Logger,
  ) {
    this.namespaces = new Mirror(
      (namespace) => this.read(namespace),
      (name, before) => this.changed(name, before),
    );
  }

  async start(watches: Watches): Promise<void> {
    const drivers = DRIVER_KINDS.flatMap(({ resource, read }) =>
      DRIVER_SELECTORS.map((labelSelector) => {
        const mirror = new Mirror(read, (name) => this.entry(name)?.print && this.wake(name));
        this.drivers.push(mirror);
        return watches.start(resource, { labelSelector }, mirror);
      }),
    );
    await Promise.all([watches.start(NAMESPACES, {}, this.namespaces), ...drivers]);
  }

  get synced(): boolean {
    return this.namespaces.synced;
  }

  names(): string[] {
    return [...this.namespaces.namespaces()];
  }

  /** Undefined unless the namespace is there and ephemeral. */
  fingerprint(name: string): string | undefined {
    const print = this.entry(name)?.print;
    return (
      print &&
      fingerprint(
        print,
        this.drivers.flatMap((mirror) => mirror.entries(name)),
      )
    );
  }

  finalizeAt(name: string): number | undefined {
    return this.entry(name)?.finalizeAt;
  }

  saw(name: string, print: string): void {
    this.seen.set(name, print);
  }

  forgetSeen(): void {
    this.seen.clear();
  }

  scheduleFinalizer(name: string): void {
    const choose = (): Nudge => {
      const at = this.finalizeAt(name);
      if (at === undefined) return 'signal';
      if (at <= Date.now()) return 'start';
      this.scheduleFinalizer(name);
      return 'skip';
    };
    const wait = (this.finalizeAt(name) ?? 0) - Date.now();
    this.nudger.schedule({ kind: 'finalizer', name }, choose, wait > 0 ? wait : undefined);
  }

  private entry(name: string): Entry | undefined {
    return this.namespaces.entries(name)[0];
  }

  private read(namespace: Namespace): Entry | undefined {
    const { metadata } = namespace;
    const { settings } = this;
    const print = isEphemeral(metadata, settings) ? recordPrint(metadata, settings) : undefined;
    if (print === undefined) this.warnOfIgnoredKeys(namespace);
    const finalizeAt = finalizeTime(namespace, settings);
    const finalizable = metadata.deletionTimestamp && (finalizeAt !== undefined || !whyOffLimits(metadata, settings));
    if (!finalizable) return print === undefined ? undefined : { print };
    return { print, finalizeAt, version: metadata.resourceVersion };
  }

  /** Such a namespace has not opted in, so the warning goes to the log and not into the cluster. */
  private warnOfIgnoredKeys({ metadata }: Namespace): void {
    for (const warning of readDialects(metadata, this.settings.dialects).warnings) {
      const text = `${metadata.name}: ${warning}`;
      if (!this.warned.has(text)) this.logger.warn(text);
      this.warned.add(text);
    }
  }

  private changed(name: string, before: Entry | undefined): void {
    const entry = this.entry(name);
    if (entry?.print !== before?.print) this.wake(name);
    // One that went before its time had no finalizer, and most do: that saves a call for each deletion.
    const early = entry === undefined && (before?.finalizeAt ?? 0) > Date.now();
    if (early) this.nudger.cancel({ kind: 'finalizer', name });
    else if (entry?.version !== before?.version) this.scheduleFinalizer(name);
  }

  private wake(name: string): void {
    this.nudger.schedule({ kind: 'namespace', name }, () => {
      const [print, seen] = [this.fingerprint(name), this.seen.get(name)];
      this.seen.delete(name);
      if (seen === (print ?? GONE)) return 'skip';
      // A late event for a namespace that is gone or released must not start anything.
      return print === undefined ? 'signal' : 'start';
    });
  }
}
