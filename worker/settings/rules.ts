// The schema of `rules`, and of `notify`, which a rule can have too.
import { z } from 'zod';
import { WEBHOOK_EVENTS, WEBHOOK_FORMATS } from '../../model/policy/notify.js';
import type { Rule } from '../../model/policy/settings.js';
import { SETUP, TEARDOWN } from './environment.js';
import { atCommas, joined, many, maybe, one, orNull, withoutBrackets } from './fields.js';
import * as format from './formats.js';

const LEADS = many(format.DURATION, atCommas).transform((leads) =>
  [...new Set(leads)].filter((lead) => lead > 0).toSorted((a, b) => b - a),
);

export const NOTIFY = z.strictObject({
  url: maybe(format.WEBHOOK_URL),
  urlEnv: maybe(format.VARIABLE),
  format: maybe(format.oneOf(WEBHOOK_FORMATS)),
  before: orNull(LEADS),
  events: orNull(many(format.oneOf(WEBHOOK_EVENTS))),
});

export const HOLIDAYS = many(format.DATES, (text) => [withoutBrackets(text)]).transform((lists) => lists.flat());

const RULE = z.strictObject({
  name: one(format.NAME),
  kinds: many(format.KIND).prefault(['namespaces']),
  names: many(format.NAME_GLOB).prefault([]),
  namespaces: many(format.GLOB).prefault([]),
  selector: maybe(format.SELECTOR),
  when: maybe(format.JMESPATH),
  owned: one(format.BOOLEAN).default(false),
  timeout: maybe(format.LIFETIME),
  idle: maybe(format.POSITIVE_DURATION),
  grace: maybe(format.DURATION),
  failureGrace: maybe(format.DURATION),
  overdueGrace: maybe(format.DURATION),
  maxLifetime: maybe(format.POSITIVE_DURATION),
  notify: orNull(NOTIFY),
  setup: SETUP,
  teardown: TEARDOWN,
  from: many(format.NAME).prefault([]),
  deleteDuring: orNull(joined(format.HOURS)),
  awake: orNull(joined(format.HOURS)),
  sleepAfter: maybe(format.POSITIVE_DURATION),
  holidays: orNull(HOLIDAYS),
  pullRequest: maybe(format.WEBHOOK_URL),
});

export const RULES: z.ZodType<Rule[]> = z.array(RULE).prefault([]);
