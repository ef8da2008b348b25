// Numbers as people type and read them, spelled as the tools do.

/** @typedef {{ name: string, unit: string, decimals: number }} Column */
/** @typedef {{ start: number, end: number }} TimeRange Nanoseconds, without the end. */

/** @type {Map<string, number>} */
const TIME_UNITS = new Map([["h", 3600e9], ["min", 60e9], ["m", 60e9], ["s", 1e9], ["ms", 1e6], ["us", 1e3], ["ns", 1]]);
const BYTE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];

/**
 * Nanoseconds from text such as `1.5s`; null if it is no time.
 * @param {string} text
 */
export function parseTime(text) {
  const parts = /^(-?)(\d*)\.?(\d*)\s*([a-z]*)$/.exec(text.trim().toLowerCase().replace(/[µμ]/, "u"));
  if (!parts) return null;
  const [, sign, whole, fraction, unit] = parts;
  if (whole + fraction === "") return null;
  const digits = BigInt(sign + whole + fraction);
  const factor = unit === "" && digits === 0n ? 1 : TIME_UNITS.get(unit);
  if (!factor) return null;
  return Number((digits * BigInt(factor)) / 10n ** BigInt(fraction.length));
}

/**
 * A time exactly, as a flag takes it: `3.5s`.
 * @param {number} nanoseconds
 */
export function flagTime(nanoseconds) {
  const digits = BigInt(Math.round(Math.abs(nanoseconds))).toString().padStart(10, "0");
  const seconds = `${digits.slice(0, -9)}.${digits.slice(-9)}`.replace(/\.?0*$/, "");
  return `${nanoseconds < 0 ? "-" : ""}${seconds}s`;
}

/**
 * With thousands separators, and at most this many `decimals`.
 * @param {number} number
 */
export function formatNumber(number, decimals = 0) {
  const [whole, fraction = ""] = number.toFixed(decimals).split(".");
  const kept = fraction.replace(/0+$/, "");
  return whole.replace(/\B(?=(\d{3})+$)/g, ",") + (kept && `.${kept}`);
}

/** @param {number} nanoseconds */
export function formatTime(nanoseconds) {
  const unit = ["s", "ms", "us"].find((it) => Math.abs(nanoseconds) >= (TIME_UNITS.get(it) ?? 1)) ?? "ns";
  const thousandths = Math.round((nanoseconds / (TIME_UNITS.get(unit) ?? 1)) * 1000);
  return `${formatNumber(thousandths / 1000, 3)} ${unit}`;
}

/**
 * Such as `3.5 – 4.6 s`, with enough places to tell the edges apart.
 * @param {TimeRange} range
 */
export function formatRange({ start, end }) {
  const places = Math.max(3, Math.min(9, 11 - Math.floor(Math.log10(Math.max(1, end - start)))));
  return `${formatNumber(start / 1e9, places)} – ${formatNumber(end / 1e9, places)} s`;
}

/**
 * @param {number} weight
 * @param {Pick<Column, "unit" | "decimals">} column
 */
export function formatWeight(weight, { unit, decimals }) {
  if (unit === "nanoseconds" && decimals === 0) return formatTime(weight);
  if (unit === "bytes" && decimals === 0) {
    const power = Math.min(6, Math.floor(Math.log2(Math.max(1, Math.abs(weight))) / 10));
    return `${formatNumber(Math.round((weight / 1024 ** power) * 100) / 100, 2)} ${BYTE_UNITS[power]}`;
  }
  const number = formatNumber(weight / 10 ** decimals, decimals);
  return unit === "count" ? number : `${number} ${unit}`.trimEnd();
}

/**
 * A weight with what it measures: `6,320 samples`, or `1.5 s (cpu)`.
 * @param {number} weight
 * @param {Column} column
 */
export function formatAmount(weight, column) {
  const number = formatWeight(weight, column);
  return column.unit === "count" ? `${number} ${column.name}` : `${number} (${column.name})`;
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function formatShare(part, whole) {
  return `${(whole === 0 ? 0 : (100 * part) / whole).toFixed(1)}%`;
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun, plural = `${noun}s`) {
  return `${formatNumber(count)} ${count === 1 ? noun : plural}`;
}

/**
 * The parts of `module!Scope.Method(parameters)`, each with its punctuation.
 * @param {string} name
 */
export function splitName(name) {
  const module = name.slice(0, name.indexOf("!") + 1);
  const rest = name.slice(module.length);
  const parameters = module ? rest.slice(rest.search(/(?<=[^ ])\(|$/)) : "";
  const path = rest.slice(0, rest.length - parameters.length);
  if (/[\\/]/.test(path)) {
    const method = path.slice(Math.max(path.lastIndexOf("\\"), path.lastIndexOf("/")) + 1);
    return { module, scope: path.slice(0, path.length - method.length), method, parameters };
  }
  // A method keeps its class, and the arguments of a template or generic type are no scopes.
  const plain = path.slice(0, path.search(/(?<=\w)[<[`]|$/));
  const joints = [...plain.matchAll(/::|\.+/g)];
  const joint = joints.at(plain.length < path.length ? -1 : -2);
  const scope = joint ? path.slice(0, joint.index + joint[0].length) : "";
  return { module, scope, method: path.slice(scope.length), parameters };
}
