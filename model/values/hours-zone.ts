// Time zones: their names, and their offsets from UTC.
import { tzOffset } from '@date-fns/tz/tzOffset';
import { DAY, MINUTE, SECOND } from './duration.js';
import type { Span } from './hours.js';
import { InvalidValue } from './invalid.js';
import { nearest } from './names.js';

/** Node takes other abbreviations too, but EST has no summer time, and BST is Bangladesh. */
const SHORT_NAMES = ['UTC', 'GMT', 'WET', 'CET', 'MET', 'EET'];

function lookUp(name: string): string | undefined {
  if (!/^[a-z]/i.test(name) || (name.length <= 3 && !SHORT_NAMES.includes(name.toUpperCase()))) return undefined;
  try {
    const { timeZone } = new Intl.DateTimeFormat('en-US', { timeZone: name }).resolvedOptions();
    // Node gives some zones a former name, such as Europe/Kiev, so only the letter case is taken from it.
    return timeZone.toLowerCase() === name.toLowerCase() ? timeZone : name;
  } catch {
    return undefined;
  }
}

/** A name from the IANA database, in any letter case. */
export function parseZone(name: string): string {
  const zone = lookUp(name);
  if (zone !== undefined) return zone;
  const zones = Intl.supportedValuesOf('timeZone');
  const city = `/${name.split('/').at(-1)?.replaceAll(' ', '_').toLowerCase()}`;
  const meant = zones.find((each) => each.toLowerCase().endsWith(city)) ?? nearest(name, zones, 3);
  const advice = meant ? `Did you mean ${meant}?` : 'Use a name like Europe/Berlin, America/New_York or UTC.';
  throw new InvalidValue(name, `is not a time zone. ${advice}`);
}

/** What to add to a time to get the reading of that zone's clocks. */
function offsetAt(zone: string, at: number): number {
  // The library keeps a formatter for each spelling of a zone.
  return Math.round(tzOffset(zone.toLowerCase(), new Date(at)) * MINUTE);
}

/** Cuts a range of whole days where the zone's clocks change. No zone changes them twice in a day. */
export function stretchesOf(zone: string, range: Span): (Span & { offset: number })[] {
  let stretch = { ...range, offset: offsetAt(zone, range.start) };
  const stretches = [stretch];
  for (let day = range.start; day < range.end; day += DAY) {
    const offset = offsetAt(zone, day + DAY);
    if (offset === stretch.offset) continue;
    let [before, after] = [day, day + DAY];
    while (after - before > SECOND) {
      const middle = before + Math.floor((after - before) / 2 / SECOND) * SECOND;
      if (offsetAt(zone, middle) === offset) after = middle;
      else before = middle;
    }
    stretch.end = after;
    stretch = { start: after, end: range.end, offset };
    stretches.push(stretch);
  }
  return stretches;
}
