import pLimit from 'p-limit';
import { SECOND } from '../model/duration.js';
import type { Gap } from '../model/finalization.js';
import { messageOf } from '../model/text.js';
import type { Cluster } from './kube/cluster.js';
import { KubeError } from './kube/errors.js';
import { groupPath, type Resource } from './kube/resources.js';

export interface Catalogue {
  /** Every namespaced type that can be listed. */
  types: (Resource & { deletable: boolean })[];
  gaps: Gap[];
}

interface GroupList {
  groups: { name: string; versions: { version: string }[] }[];
}

interface ResourceList {
  resources: { name: string; namespaced: boolean; verbs?: string[] }[] | null;
}

const SHELF_LIFE = 15 * SECOND;

export function gapOf(group: string, subject: string, error: unknown): Gap {
  const code = error instanceof KubeError ? error.code : 0;
  return { group, subject, cause: code === 403 ? 'forbidden' : 'failed', message: messageOf(error) };
}

/** The types that a namespace can hold. All stuck namespaces share one discovery. */
export class Discovery {
  private latest?: { startedAt: number; catalogue: Promise<Catalogue> };

  constructor(private readonly cluster: Cluster) {}

  /** Nothing can be created in a Terminating namespace, so a discovery begun since then misses none of its types. */
  since(terminatingSince: number): Promise<Catalogue> {
    const now = Date.now();
    // The timestamp is cut to a whole second.
    if (this.latest && this.latest.startedAt >= Math.max(terminatingSince + SECOND, now - SHELF_LIFE)) {
      return this.latest.catalogue;
    }
    const catalogue = this.discover();
    this.latest = { startedAt: now, catalogue };
    catalogue.catch(() => (this.latest = undefined));
    return catalogue;
  }

  private async discover(): Promise<Catalogue> {
    const { groups } = await this.cluster.read<GroupList>({ action: 'discover API groups', path: '/apis' });
    const versions = groups.flatMap(({ name, versions }) => versions.map(({ version }) => ({ group: name, version })));
    const found = await pLimit(8).map([{ group: '', version: 'v1' }, ...versions], (each) =>
      this.discoverVersion(each),
    );
    // Versions come in order of preference, and each of them serves the same objects.
    const types = new Map(
      found
        .flatMap((each) => each.types)
        .toReversed()
        .map((type) => [`${type.plural}.${type.group}`, type]),
    );
    // The same Events again.
    types.delete('events.events.k8s.io');
    return { types: [...types.values()].toReversed(), gaps: found.flatMap((each) => each.gaps) };
  }

  private async discoverVersion({ group, version }: Pick<Resource, 'group' | 'version'>): Promise<Catalogue> {
    const service = `${version}.${group}`;
    try {
      const path = groupPath({ group, version });
      const { resources } = await this.cluster.read<ResourceList>({ action: `discover ${service}`, path });
      const listable = (resources ?? []).filter(
        ({ name, namespaced, verbs }) => namespaced && !name.includes('/') && verbs?.includes('list'),
      );
      const types = listable.map(({ name, verbs }) => ({
        group,
        version,
        plural: name,
        deletable: verbs?.includes('delete') ?? false,
      }));
      return { types, gaps: [] };
    } catch (error) {
      if (group === '') throw error;
      const gap = gapOf(group, service, error);
      // A 401 or 429 is about curfew, not about the service.
      const dead = error instanceof KubeError && (error.code === 0 || error.code === 404 || error.code >= 500);
      return { types: [], gaps: [dead ? { ...gap, cause: 'unavailable' } : gap] };
    }
  }
}
