// Labels and ticks for a series of time steps, in the site's time zone.

const SECONDS_PER_DAY = 86_400;
const TICK_INTERVALS_MINUTES = [5, 10, 15, 30, 60, 120, 180, 360, 720];
const MAX_DAILY_TICK_SPAN_SECONDS = 70 * SECONDS_PER_DAY;
const CLOCK_FORMAT = { hour: "numeric", minute: "2-digit" };
const DATE_FORMAT = { month: "short", day: "numeric" };

export const WEEKDAY_NAMES = [1, 2, 3, 4, 5, 6, 7].map((day) =>
  new Date(2024, 0, day).toLocaleDateString(undefined, { weekday: "short" }), // 1 January 2024 is a Monday
);

export const formatHour = (hour) => new Date(2024, 0, 1, hour).toLocaleTimeString(undefined, { hour: "numeric" });

const createFormat = (options, timezone, locale) => new Intl.DateTimeFormat(locale, { ...options, timeZone: timezone ?? undefined });

export const formatDateTime = (timestamp, timezone) =>
  createFormat({ ...DATE_FORMAT, ...CLOCK_FORMAT }, timezone).format(1000 * timestamp);

/**
 * An axis is `{getLabel(index), getTicks(minStepCount), minTickSpacing}`. `getTicks` returns
 * `{index, label}` at least `minStepCount` steps apart. `minTickSpacing` is in pixels.
 */
function createCategoryAxis(labels, minTickSpacing) {
  function getTicks(minStepCount) {
    const stride = [1, 2, 3, 4, 6].find((candidate) => candidate >= minStepCount) ?? 12;
    return labels.map((label, index) => ({ index, label })).filter(({ index }) => index % stride === 0);
  }
  return { getLabel: (index) => labels[index], getTicks, minTickSpacing, isCategorical: true };
}

export const HOUR_AXIS = createCategoryAxis(Array.from({ length: 24 }, (_, hour) => formatHour(hour)), 52);
export const WEEKDAY_AXIS = createCategoryAxis(WEEKDAY_NAMES, 32);

/** `startTimes` are in Unix seconds. */
export function createTimeAxis(startTimes, stepSeconds, timezone) {
  const isDaily = stepSeconds >= SECONDS_PER_DAY;
  // A day is labeled by its noon, because daylight saving time can move its start to the day before.
  const dates = startTimes.map((time) => new Date(1000 * (isDaily ? time + SECONDS_PER_DAY / 2 : time)));
  const fieldFormat = createFormat({ month: "numeric", day: "numeric", ...CLOCK_FORMAT, hourCycle: "h23" }, timezone, "en-US");
  const localTimes = dates.map((date) =>
    Object.fromEntries(fieldFormat.formatToParts(date).map(({ type, value }) => [type, Number(value)])),
  );
  const timeFields = isDaily ? { year: "numeric" } : { ...CLOCK_FORMAT, second: stepSeconds < 60 ? "2-digit" : undefined };
  const labelFormat = createFormat({ weekday: "short", ...DATE_FORMAT, ...timeFields }, timezone);

  function selectTickUnit(minSeconds) {
    const minutes = TICK_INTERVALS_MINUTES.find((candidate) => 60 * candidate >= minSeconds);
    if (minutes && startTimes.length * stepSeconds < 3 * SECONDS_PER_DAY) {
      const getKey = ({ hour, minute }) => Math.floor((60 * hour + minute) / minutes);
      return { seconds: 60 * minutes, format: CLOCK_FORMAT, getKey };
    }
    if (startTimes.length * stepSeconds <= MAX_DAILY_TICK_SPAN_SECONDS) {
      return { seconds: SECONDS_PER_DAY, format: DATE_FORMAT, getKey: ({ day }) => day };
    }
    return { seconds: 30 * SECONDS_PER_DAY, format: { month: "short" }, getKey: ({ month }) => month };
  }

  function getTicks(minStepCount) {
    const minSeconds = minStepCount * stepSeconds;
    const unit = selectTickUnit(minSeconds);
    const [format, keys] = [createFormat(unit.format, timezone), localTimes.map(unit.getKey)];
    const stride = Math.ceil(minSeconds / Math.max(unit.seconds, stepSeconds));
    return [...keys.keys()]
      .filter((index) => index > 0 && keys[index] !== keys[index - 1])
      .filter((_, tickIndex) => tickIndex % stride === 0)
      .map((index) => ({ index, label: format.format(dates[index]) }));
  }

  return { getLabel: (index) => labelFormat.format(dates[index]), getTicks, minTickSpacing: 68 };
}
