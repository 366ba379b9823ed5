// Numbers and times, in the words that salvo status uses.

const groupDigits = new Intl.NumberFormat("en-US", {maximumFractionDigits: 0}).format;
const compact = new Intl.NumberFormat("en-US", {notation: "compact", maximumSignificantDigits: 3}).format;
const brief = n => n < 10_000 ? groupDigits(n) : compact(n);
const counted = (n, noun) => `${groupDigits(n)} ${noun}${n === 1 ? "" : "s"}`;
const phrases = (...texts) => texts.filter(Boolean).join(" · ");
const lines = (...texts) => texts.filter(Boolean).join("\n");

// percent never rounds to 0% or 100% what is not quite that.
function percent(part, whole) {
  const share = 100 * part / whole;
  if (!(part > 0 && whole > 0)) return "0%";
  return share < 1 ? "<1%" : Math.round(share < 100 ? Math.min(share, 99) : share) + "%";
}

function duration(seconds) {
  const s = Math.round(seconds), two = n => String(Math.floor(n)).padStart(2, "0");
  if (seconds < 0.9995) return Math.round(seconds * 1000) + "ms";
  if (seconds < 9.95) return seconds.toFixed(1) + "s";
  if (s < 60) return s + "s";
  if (s < 3600) return `${Math.floor(s / 60)}m${two(s % 60)}s`;
  if (s < 48 * 3600) return `${Math.floor(s / 3600)}h${two(s / 60 % 60)}m`;
  return `${Math.floor(s / 86400)}d${two(s / 3600 % 24)}h`;
}

const roundDuration = seconds => seconds ? duration(seconds).replace(/\.0(?=s)|(?<=[mhd])00[smh]$/, "") : "0";

function size(bytes) {
  let unit = 0;
  for (; bytes >= 999.5; unit++) bytes /= 1024;
  return bytes.toFixed(unit > 0 && bytes < 9.95 ? 1 : 0) + "BKMGTPE"[unit];
}

// rateUnit returns the seconds and the name of the unit that suits a rate.
const rateUnit = perSecond => perSecond >= 1 ? [1, "s"] : perSecond >= 1 / 60 ? [60, "min"] : [3600, "h"];

function rate(perSecond) {
  const [seconds, unit] = rateUnit(perSecond || 1), n = perSecond * seconds;
  return `${n >= 9.95 || n === 0 ? groupDigits(n) : n.toFixed(1)}/${unit}`;
}

const timeFormat = options => {
  const {format} = new Intl.DateTimeFormat("en-GB", options);
  return time => format(new Date(time));
};
const clock = timeFormat({timeStyle: "medium"});
const clockMinutes = timeFormat({timeStyle: "short"});
const dayAndClock = timeFormat({day: "numeric", month: "short", hour: "2-digit", minute: "2-digit"});
const dateAndClock = timeFormat({dateStyle: "medium", timeStyle: "long"});

const FINAL_STATUSES = ["success", "failure", "timeout", "memory", "invalid", "unplaceable", "cancelled", "skipped"];

const isLive = job => !["stopped", "finished", "queued"].includes(job.state);
const isSilent = job => job.state === "suspended" || job.state === "silent";
const takesOrders = job => !job || job.state !== "stopping" && !isSilent(job);
const sentence = text => text.replace(/^./, first => first.toUpperCase()).replace(/(?<![.?])$/, ".");
const badge = (status, text) => h("span.badge", {"data-status": status}, text);
