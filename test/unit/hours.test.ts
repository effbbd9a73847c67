import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { DAY, HOUR, MINUTE } from '../../model/values/duration.js';
import { parseHolidays, parseHours } from '../../model/values/hours-parser.js';
import { InvalidValue } from '../../model/values/invalid.js';

const at = (text) => Date.parse(`${text}Z`);
const span = (start, end) => ({ start: at(start), end: at(end) });

describe('reading hours', () => {
  it.each([
    ['mon-fri 9:00–17:00 europe/berlin', 'Mon-Fri 09:00-17:00 Europe/Berlin'],
    ['  Monday - Friday\u00a009:00 - 17:00   UTC\n', 'Mon-Fri 09:00-17:00 UTC'],
    ['Sat,Sun 00:00-24:00 utc', 'Sat,Sun 00:00-24:00 UTC'],
    ['Tues, Thurs 8:30—9:00 CET', 'Tue,Thu 08:30-09:00 CET'],
    ['Fri-Mon 22:00-06:00 America/Port-au-Prince', 'Fri-Mon 22:00-06:00 America/Port-au-Prince'],
    ['Mon 9:00-12:00, 13:00-17:00 Europe/Kyiv', 'Mon 09:00-12:00,13:00-17:00 Europe/Kyiv'],
    ['Mon 9:00-12:00 UTC,Sat,Sun 1:00-2:00 Etc/GMT-3,', 'Mon 09:00-12:00 UTC, Sat,Sun 01:00-02:00 Etc/GMT-3'],
    ['Mon 9:00-12:00 UTC\r\nTue 9:00-10:00 UTC\r\n', 'Mon 09:00-12:00 UTC, Tue 09:00-10:00 UTC'],
    [['Mon 9:00-12:00 UTC', 'Tue 9:00-10:00 UTC'], 'Mon 09:00-12:00 UTC, Tue 09:00-10:00 UTC'],
    ['Always', 'always'],
  ])('takes %j', (text, written) => {
    expect(JSON.stringify(parseHours(text))).toBe(JSON.stringify(written));
    expect(String(parseHours(written))).toBe(written);
  });

  it.each([
    ['Mon-Fri 09:00-17:00', 'needs a time zone'],
    ['Mon-Fri 09:00-17:00, Sat 10:00-12:00 UTC', 'needs a time zone'],
    ['Mon-Fri 09:00-17:00 Europe/Berln', '"Europe/Berln" is not a time zone. Did you mean Europe/Berlin?'],
    ['Mon-Fri 09:00-17:00 New York', 'Did you mean America/New_York?'],
    ['Mon-Fri 09:00-17:00 EST', '"EST" is not a time zone'],
    ['Mon-Fri 09:00-17:00 BST', '"BST" is not a time zone'],
    ['Mon-Fri 09:00-17:00 +01:00', 'is not a time zone'],
    ['Mon-Fri 09:00-17:00 UTC+01', 'is not a time zone'],
    ['Mon-Fri 09:00-17:00 constructor', 'is not a time zone'],
    ['09:00-17:00 UTC', 'has no days'],
    ['Mon-Fry 09:00-17:00 UTC', '"Fry" is not a day'],
    ['Mon-Wed-Fri 09:00-17:00 UTC', 'is not a range of days'],
    ['Mon-Fri 9-5 UTC', 'is not a range of times'],
    ['Mon-Fri 9:00am-5:00pm UTC', 'is not a range of times'],
    ['Mon 09:00-24:01 UTC', 'is not a range of times'],
    ['Mon 24:00-06:00 UTC', 'is not a range of times'],
    ['Mon 09:60-11:00 UTC', 'is not a range of times'],
    ['Mon 09:00-09:00 UTC', 'ends when it starts'],
    ['Mon 09:00-10:00 UTC, Tue', 'has no times'],
    ['', 'has no times'],
    ['Mon,'.repeat(100_000), 'is longer than 1 KiB'],
  ])('refuses case %# with its cause', (text, cause) => {
    expect(() => parseHours(text)).toThrow(InvalidValue);
    expect(() => parseHours(text)).toThrow(cause);
  });

  it('either reads any text or refuses it', () => {
    const words = ['Mon', 'Fri', '-', ',', ' ', '9:00', '24:00', 'UTC', '\n', '/', '7', '\u2028', '\0'];
    const texts = fc.string({ unit: fc.constantFrom(...words) });
    const outcome = (text) => {
      try {
        return parseHours(text).spanFrom(0) !== undefined;
      } catch (error) {
        return error instanceof InvalidValue;
      }
    };
    fc.assert(fc.property(texts, outcome), { seed: 1, numRuns: 1000 });
  });

  it('parses a text once', () => {
    expect(parseHours('Mon 9:00-10:00 UTC', ['2027-01-01'])).toBe(parseHours('Mon 9:00-10:00 UTC', ['2027-01-01']));
    expect(parseHours('Mon 9:00-10:00 UTC', ['2027-01-01'])).not.toBe(parseHours('Mon 9:00-10:00 UTC'));
  });

  it('takes holidays as people type them, and refuses what is no date', () => {
    const range = '2027-12-24..2027-12-31';
    const typed = '2027-1-1, 2027-12-24 .. 2027-12-31, 2027-12-24…2027-12-31; 2027-12-24 – 2027-12-31';
    expect(parseHolidays(typed)).toEqual(['2027-01-01', range, range, range]);
    for (const text of ['2027-02-30', '24.12.2027', '2027-12-24..', `${range}..2028-01-01`])
      expect(() => parseHolidays(text)).toThrow('is not a date');
    expect(() => parseHolidays('2027-12-31..2027-12-24')).toThrow('ends before it starts');
  });
});

describe('spans', () => {
  const office = parseHours('Mon-Fri 09:00-17:00 Europe/Berlin', ['2027-01-11']);

  it('include their start and not their end', () => {
    const friday = span('2027-01-08T08:00', '2027-01-08T16:00');
    expect(office.spanFrom(friday.end - 1)).toEqual(friday);
    expect(office.spanBefore(friday.end)).toEqual(friday);
    expect(office.spanFrom(friday.end)).toEqual(span('2027-01-12T08:00', '2027-01-12T16:00'));
  });

  it('are one where they touch, also across zones and weeks', () => {
    const hours = parseHours('Mon-Fri 00:00-24:00 UTC, Sat 09:00-12:00 Asia/Tokyo');
    expect(hours.spanFrom(at('2027-01-06T12:00'))).toEqual(span('2027-01-04T00:00', '2027-01-09T03:00'));
  });

  it('have no edges if the hours have no break', () => {
    for (const text of ['always', 'Mon-Sun 00:00-24:00 Europe/Berlin']) {
      expect(parseHours(text).spanFrom(at('2027-01-06T12:00'))).toEqual({ start: -Infinity, end: Infinity });
      expect(parseHours(text).spanBefore(at('2027-01-06T12:00'))).toBeUndefined();
      expect(parseHours(text).addOpenTime(5, 3653 * DAY)).toBe(5 + 3653 * DAY);
    }
  });

  it('leave out an hour that the clocks skip, and keep one that they repeat', () => {
    const hours = parseHours('Sun 02:00-03:00 Europe/Berlin');
    expect(hours.spanFrom(at('2027-03-27T00:00'))).toEqual(span('2027-04-04T00:00', '2027-04-04T01:00'));
    expect(hours.spanFrom(at('2027-10-30T00:00'))).toEqual(span('2027-10-31T00:00', '2027-10-31T02:00'));
  });

  it('end at the midnight of a holiday, and do not begin on one', () => {
    const nights = parseHours('Mon-Fri 22:00-06:00 UTC', ['2027-01-05']);
    expect(nights.spanFrom(at('2027-01-04T12:00'))).toEqual(span('2027-01-04T22:00', '2027-01-05T00:00'));
    expect(nights.spanFrom(at('2027-01-05T00:00'))).toEqual(span('2027-01-06T22:00', '2027-01-07T06:00'));
  });

  it('do not come while holidays last, nor after the end of time', () => {
    const closed = parseHours('Mon 09:00-10:00 UTC', ['2027-01-01..9999-12-31']);
    expect(closed.spanFrom(at('2027-01-01T00:00'))).toBeUndefined();
    expect(closed.addOpenTime(at('2027-01-01T00:00'), HOUR)).toBe(Infinity);
    expect([office.spanFrom(Infinity), office.spanBefore(-Infinity)]).toEqual([undefined, undefined]);
  });

  it('count no weekend or holiday as idle', () => {
    expect(office.addOpenTime(at('2027-01-08T14:00'), DAY)).toBe(at('2027-01-12T14:00'));
    expect(office.addOpenTime(at('2027-01-09T14:00'), HOUR)).toBe(at('2027-01-12T00:00'));
  });
});

describe('against the clocks as Intl reads them, minute by minute', () => {
  const NAMES = ['Mon', 'Tue', 'Wed', 'Thu', 'Fri', 'Sat', 'Sun'];
  // Each date is a day on which that zone's clocks change, but for the last two.
  const CHANGES = [
    ['Europe/Berlin', '2027-03-28'],
    ['Europe/Berlin', '2027-10-31'],
    ['America/New_York', '2027-03-14'],
    ['America/St_Johns', '2027-11-07'],
    ['America/Santiago', '2025-04-06'],
    ['America/Havana', '2025-03-09'],
    ['America/Havana', '2025-11-02'],
    ['Australia/Lord_Howe', '2027-04-04'],
    ['Pacific/Chatham', '2027-09-26'],
    ['Africa/Cairo', '2025-10-30'],
    ['Antarctica/Troll', '2027-10-31'],
    ['Pacific/Apia', '2011-12-30'],
    ['Asia/Kathmandu', '2027-12-31'],
    ['Pacific/Kiritimati', '2028-02-29'],
  ];
  const MINUTES = 6 * 1440;
  const dateAfter = (date, days) => new Date(Date.parse(date) + days * DAY).toISOString().slice(0, 10);
  const clock = (minute) => [Math.floor(minute / 60), minute % 60].map((n) => String(n).padStart(2, '0')).join(':');

  function readClocks(timeZone, first) {
    const digits = { year: 'numeric', month: '2-digit', day: '2-digit', hour: '2-digit', minute: '2-digit' };
    const format = new Intl.DateTimeFormat('en-US', { timeZone, weekday: 'short', hourCycle: 'h23', ...digits });
    const yesterdays = {};
    return Array.from({ length: MINUTES }, (_, index) => {
      const [name, month, day, year, hour, minute] = format.format(first + index * MINUTE).split(/\W+/);
      const date = `${year}-${month}-${day}`;
      const yesterday = (yesterdays[date] ??= dateAfter(date, -1));
      return { weekday: NAMES.indexOf(name), date, yesterday, minute: hour * 60 + Number(minute) };
    });
  }

  function isOpen({ weekday, date, yesterday, minute }, { days, start, end }, holidays) {
    if (holidays.includes(date)) return false;
    if (days.includes(weekday) && minute >= start && (minute < end || end < start)) return true;
    return end < start && minute < end && days.includes((weekday + 6) % 7) && !holidays.includes(yesterday);
  }

  // Clocks change near midnight, so half of the times are there.
  const minute = fc.oneof(
    fc.nat(1439),
    fc.integer({ min: -4, max: 16 }).map((quarter) => (quarter * 15 + 1440) % 1440),
  );
  const window = fc
    .record({ days: fc.subarray([0, 1, 2, 3, 4, 5, 6], { minLength: 1 }), start: minute, end: minute })
    .map((each) => ({ ...each, end: each.end === each.start ? 1440 : each.end }));

  it.each(CHANGES)('%s around %s', (zone, date) => {
    const first = Date.parse(date) - 3 * DAY;
    const clocks = readClocks(zone, first);
    const indexOf = (time) => Math.max(0, Math.min(MINUTES, (time - first) / MINUTE));
    const someDates = fc.subarray([-1, 0, 1].map((days) => dateAfter(date, days)));
    const inputs = [fc.array(window, { minLength: 1, maxLength: 3 }), someDates, fc.nat(MINUTES - 1), fc.nat(3000)];

    const agrees = (windows, holidays, from, wait) => {
      const text = windows.map(
        (w) => `${w.days.map((d) => NAMES[d]).join()} ${clock(w.start)}-${clock(w.end)} ${zone}`,
      );
      const schedule = parseHours(text, holidays);
      const open = clocks.map((each) => windows.some((w) => isOpen(each, w, holidays)));
      const expected = [];
      for (const [index, now] of open.entries()) {
        if (now && !open[index - 1]) expected.push([index]);
        if (now && !open[index + 1]) expected.at(-1).push(index + 1);
      }
      const pair = ({ start, end }) => [indexOf(start), indexOf(end)];

      const forwards = [];
      for (let s = schedule.spanFrom(first); s && indexOf(s.start) < MINUTES; s = schedule.spanFrom(s.end))
        forwards.push(pair(s));
      expect(forwards).toEqual(expected);

      const time = first + from * MINUTE + 59_999;
      const next = expected.find(([, end]) => end > from) ?? [MINUTES, MINUTES];
      expect(pair(schedule.spanFrom(time))).toEqual(next);
      const last = expected.findLast(([, end]) => end <= from) ?? [0, 0];
      expect(pair(schedule.spanBefore(time) ?? { start: 0, end: 0 })).toEqual(last);

      let index = from;
      for (let left = wait; left > 0 && index < MINUTES; index++) {
        const { weekday, date: today } = clocks[index];
        if (!holidays.includes(today) && windows.some(({ days }) => days.includes(weekday))) left--;
      }
      expect(indexOf(schedule.addOpenTime(first + from * MINUTE, wait * MINUTE))).toBe(index);
    };
    fc.assert(fc.property(...inputs, agrees), { seed: Date.parse(date) / DAY, numRuns: 60 });
  });
});

it("a zone's spelling does not depend on what was read before", () => {
  const written = ['asia/kolkata', 'Asia/Kolkata'].map((zone) => String(parseHours(`Tue 09:00-10:00 ${zone}`)));
  expect(written[1]).toBe('Tue 09:00-10:00 Asia/Kolkata');
});
