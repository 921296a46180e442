// Formatting of numbers in the browser's locale. A missing value is a dash, never zero.

const MISSING_VALUE = "–";

export const formatNumber = (value, maximumFractionDigits = 0) =>
  value == null ? MISSING_VALUE : value.toLocaleString(undefined, { maximumFractionDigits });

export const formatPercent = (fraction) => (fraction == null ? MISSING_VALUE : `${formatNumber(100 * fraction)}%`);

export const pluralize = (count, singular, plural = `${singular}s`) => (count === 1 ? singular : plural);

export const formatPeople = (count) => `${formatNumber(count)} ${pluralize(count, "person", "people")}`;

export function formatDuration(seconds) {
  if (seconds == null) return MISSING_VALUE;
  if (seconds < 90) return `${formatNumber(seconds)} s`;
  return seconds < 5400 ? `${formatNumber(seconds / 60, 1)} min` : `${formatNumber(seconds / 3600, 1)} h`;
}

export const formatSignedNumber = (value, maximumFractionDigits = 0) =>
  value == null ? MISSING_VALUE : value.toLocaleString(undefined, { maximumFractionDigits, signDisplay: "exceptZero" });
