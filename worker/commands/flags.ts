import type { CommonFlags } from '../../client/cli/arguments.js';
import type { SettingsFlags } from '../settings.js';

/** The flags of a command that reads the cluster itself. */
export interface OperatorFlags extends CommonFlags, SettingsFlags {
  context?: string;
}
