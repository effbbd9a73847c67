export const DIALECTS = ['janitor', 'ttl-controller', 'kyverno'] as const;
export type Dialect = (typeof DIALECTS)[number];

/** The operator's settings, with every duration in milliseconds. */
export interface Settings {
  cluster: string;
  allow: string[];
  protect: string[];
  defaults: { timeout: number; grace: number };
  maxLifetime: number | null;
  deletesPerSecond: number | null;
  paused: boolean;
  dialects: Dialect[];
  finalize: { after: number; ignoreGroups: string[]; namespaces: string[]; sweep: 'none' | 'managed' | 'all' };
  configGc: { minAge: number };
  notify: { url: string | null; before: number };
  watch: { timeout: number; repair: number };
}
