const WHOLE = new Intl.NumberFormat("en");
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

/** @param {number} value */
export function count(value) {
  return WHOLE.format(value);
}

/** @param {number} value */
export function compact(value) {
  return COMPACT.format(value);
}

/**
 * @param {number} value
 * @param {string} noun
 */
export function plural(value, noun) {
  return `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
}

/** @param {number} value */
export function bytes(value) {
  const power = Math.min(3, Math.floor(Math.log10(Math.max(1, value)) / 3));
  return `${Number((value / 1000 ** power).toFixed(power && 1))} ${["B", "kB", "MB", "GB"][power]}`;
}

/** @param {number | null} seconds */
export function duration(seconds) {
  if (seconds === null) return "–";
  if (seconds < 120) return `${Math.floor(seconds)} s`;
  if (seconds < 7200) return `${Math.floor(seconds / 60)} min`;
  if (seconds < 172_800) return `${Math.floor(seconds / 3600)} h`;
  return `${Math.floor(seconds / 86_400)} days`;
}

/**
 * For a setting, which `duration` would round.
 * @param {number} seconds
 */
export function exactDuration(seconds) {
  const unit = seconds < 7200 ? 60 : seconds < 172_800 ? 3600 : 86_400;
  return seconds >= 120 && seconds % unit === 0 ? duration(seconds) : `${count(seconds)} s`;
}

/** @param {string} isoTime */
export function utcTime(isoTime) {
  return `${isoTime.slice(0, 19).replace("T", " ")} UTC`;
}

/**
 * Turns `queue_disabled` into `Queue disabled`.
 * @param {string} code
 */
export function words(code) {
  return code.charAt(0).toUpperCase() + code.slice(1).toLowerCase().replaceAll("_", " ");
}

/**
 * @template T
 * @param {T[]} items
 * @param {(item: T) => number} amountOf
 */
export function sum(items, amountOf) {
  return items.reduce((total, item) => total + amountOf(item), 0);
}
