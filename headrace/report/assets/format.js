// Formats numbers and dates. A number that a double cannot hold arrives as text, and stays exact.

const MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
const numberFormats = new Map();

function formatWithOptions(value, options) {
  const key = JSON.stringify(options);
  if (!numberFormats.has(key)) numberFormats.set(key, new Intl.NumberFormat("en", { signDisplay: "negative", ...options }));
  return numberFormats.get(key).format(String(value));
}

/** `round_measure` in values.py rounds to the same digits. */
function formatNumber(value, { format, decimals } = {}, options = {}) {
  if (value === null || value === undefined) return "";
  if (!Number.isFinite(Number(value))) return String(value);
  const isPercent = format === "percent";
  const digits = decimals ?? (isPercent ? 1 : 2);
  const isFixed = Number.isInteger(decimals) || format === "money";
  const isSmall = Number(value) !== 0 && Math.abs(value) * (isPercent ? 100 : 1) < 10 ** (1 - digits);
  const precision = isSmall && !isFixed
    ? { maximumSignificantDigits: 2 }
    : { minimumFractionDigits: isFixed || isPercent ? digits : 0, maximumFractionDigits: digits };
  return formatWithOptions(value, { style: isPercent ? "percent" : "decimal", useGrouping: format !== "plain", ...precision, ...options });
}

/** Gives a column of numbers the same decimals throughout, if any of them has a fraction. */
function alignDecimals(style, values) {
  if (style.format || Number.isInteger(style.decimals)) return style;
  const fractions = values.filter((value) => value && !Number.isInteger(Number(value)));
  return fractions.length && fractions.some((value) => Math.abs(value) >= 0.1) ? { ...style, decimals: 2, keepsSmall: true } : style;
}

function formatAligned(value, style) {
  return formatNumber(value, style.keepsSmall && value && Math.abs(value) < 0.1 ? {} : style);
}

function formatTick(value, { format }) {
  const options = format === "percent" ? { style: "percent" } : { notation: format === "plain" ? "standard" : "compact" };
  return formatWithOptions(value, { ...options, useGrouping: format !== "plain", maximumSignificantDigits: 6 });
}

function formatCount(count, noun) {
  return `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;
}

function formatTime(text) {
  return text ? text.slice(0, 16).replace("T", " ") : "";
}

function formatAge(seconds) {
  const [unit, length] = [["day", 86400], ["hour", 3600]].find(([, each]) => seconds >= 2 * each) ?? ["minute", 60];
  return formatCount(Math.floor(seconds / length), unit);
}

// Dates are split as text, so that the reader's time zone cannot move them.
function splitDate(text) {
  const [year, month, day] = text.slice(0, 10).split("-").map(Number);
  return [day, MONTHS[month - 1], year];
}

function formatDate(text) {
  return splitDate(text).join(" ");
}

function formatPeriod([first, last], grain) {
  const [start, end] = [splitDate(first), splitDate(last)];
  if (grain === "year") return String(start[2]);
  if (grain === "month") return start.slice(1).join(" ");
  if (first === last) return end.join(" ");
  const distinctCount = start[2] !== end[2] ? 3 : start[1] !== end[1] ? 2 : 1;
  return `${start.slice(0, distinctCount).join(" ")}${distinctCount > 1 ? " – " : "–"}${end.join(" ")}`;
}

function formatAsOf(element) {
  if (element.as_of) return `As of ${formatDate(element.as_of)}.`;
  return element.loaded_on ? `As loaded on ${formatDate(element.loaded_on)}.` : "";
}
