"use strict";

// The server judges the pipeline. This script judges only whether its own data is old.
const refreshEvery = 2000;
const oldAfter = 5000;
const failuresEvery = 10000;
const endedJobsShown = 5;
const openJobsShown = 10;
const fewIndexes = 5;
const fewFailures = 25;
// Above the charts stand a few of the jobs that have been open for so many seconds.
const fewJobs = 3;
const longJob = 2;

const byId = (id) => document.getElementById(id);

// All text goes in as text nodes, so that nothing from a row can become markup.
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.filter(Boolean));
  return made;
}

function withData(made, data) {
  Object.assign(made.dataset, data);
  return made;
}

// withCode sets words between backticks as code. It leaves SQL's own, as in `shop`.`items` (`id`), so that they can be copied.
const withCode = (text) => text.split(/(?<!\S)`([^`]+)`(?=[.,;:)]*(?:\s|$))/).map((part, i) => (i % 2 ? element("code", "", part) : part));

// show changes only what differs, so that a selection and the focus survive a refresh.
const show = (id, ...children) => patchChildren(withData(byId(id), { filled: "" }), element("div", "", ...children));

function patchChildren(shown, wanted) {
  const keys = new Set([...wanted.children].map((child) => child.dataset.key));
  for (const child of [...shown.children]) if (child.dataset.key && !keys.has(child.dataset.key)) child.remove();
  let at = shown.firstChild;
  for (const child of [...wanted.childNodes]) {
    if (at?.nodeName === child.nodeName && at.dataset?.key === child.dataset?.key) {
      patch(at, child);
      at = at.nextSibling;
    } else {
      shown.insertBefore(child, at);
    }
  }
  while (at?.nextSibling) at.nextSibling.remove();
  at?.remove();
}

function patch(shown, wanted) {
  if (shown.nodeType === Node.TEXT_NODE) return patchText(shown, wanted.data);
  for (const name of shown.getAttributeNames()) if (!wanted.hasAttribute(name)) shown.removeAttribute(name);
  for (const { name, value } of wanted.attributes) if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  patchChildren(shown, wanted);
}

function patchText(node, text) {
  const was = node.data;
  if (was === text) return;
  const shorter = Math.min(was.length, text.length);
  let [start, end] = [0, 0];
  while (start < shorter && was[start] === text[start]) start++;
  while (start + end < shorter && was.at(-1 - end) === text.at(-1 - end)) end++;
  node.replaceData(start, was.length - start - end, text.slice(start, text.length - end));
}

// Each cell carries its heading, which a narrow screen shows beside it.
function table(headings, rows, whenEmpty) {
  if (rows.length === 0) return element("p", "quiet", whenEmpty);
  return element("table", "",
    element("tr", "headings", ...headings.map((heading) => element("th", "", heading))),
    ...rows.map(({ key, tone, cells }) => withData(
      element("tr", tone, ...cells.map((cell, i) => withData(element("td", "", cell), { heading: headings[i] }))), { key })));
}

// The latest overview, when it came, and why the next has not.
let overview, received, fault;
let failures = { documents: [] };
let allFailuresShown = false;

const count = (n) => Math.round(n).toLocaleString("en");
const counted = (n, noun) => `${count(n)} ${noun}${Math.round(n) === 1 ? "" : "s"}`;
const secondsSince = (time) => (Date.parse(overview.time) - Date.parse(time)) / 1000;
const wholeSeconds = (seconds) => duration(Math.max(1, Math.round(seconds)));
const ago = (time) => `${wholeSeconds(secondsSince(time))} ago`;
const clock = (time) => new Date(time).toLocaleTimeString(undefined, { timeZoneName: "short" });
const isOpen = (job) => job.state === "running" || job.state === "paused";

function duration(seconds) {
  if (seconds < 1) return `${Math.max(0, Math.round(seconds * 1000))} ms`;
  if (seconds < 90) return `${+seconds.toFixed(1)} s`;
  if (seconds < 5400) return `${Math.round(seconds / 60)} min`;
  if (seconds < 172800) return `${+(seconds / 3600).toFixed(1)} h`;
  return `${Math.round(seconds / 86400)} days`;
}

// A header holds bytes, so the token goes as UTF-8. One that no header can hold is left out, and so refused.
function authorization() {
  const token = sessionStorage.getItem("token");
  if (!token || /[\x00-\x1f\x7f]/.test(token)) return {};
  return { Authorization: `Bearer ${Array.from(new TextEncoder().encode(token), (byte) => String.fromCharCode(byte)).join("")}` };
}

async function get(path) {
  const response = await fetch(path, { headers: authorization(), cache: "no-store", signal: AbortSignal.timeout(20000) });
  const body = await response.json();
  if (response.ok) return body;
  const error = Object.assign(new Error(body.error), { status: response.status, body });
  if (error.status === 401) forget(error);
  throw error;
}

// forget takes all data off the page once the server refuses the token that it has, or the lack of one.
function forget(refusal) {
  [overview, received, fault, failures] = [undefined, undefined, refusal, { documents: [] }];
  lookUps++;
  byId("main").hidden = true;
  for (const filled of document.querySelectorAll("[data-filled]:not(#verdict)")) filled.replaceChildren();
  showAge();
}

function showHeadline(tone, text) {
  byId("verdict").className = tone;
  show("verdict", text);
  document.title = `${tone === "critical" ? "⚠ " : ""}Tidemark ${overview?.status.name ?? ""}`;
}

function showAge() {
  const age = Date.now() - (received ?? performance.timeOrigin);
  const refused = fault?.status === 401;
  const current = overview && !fault && age < oldAfter;
  if (refused) showHeadline("pending", sessionStorage.getItem("token") ? "Wrong token. Try again" : "Enter the token (http.token in the configuration)");
  else if (current) showHeadline(overview.headline.severity || "good", overview.headline.text);
  else if (overview) showHeadline("critical", `Tidemark does not answer. This page's data is old: it is from ${clock(received)}`);
  else if (fault || age >= oldAfter) showHeadline("critical", "Tidemark does not answer");
  show("updated", overview && `Updated ${wholeSeconds(age / 1000)} ago`);
  byId("login").hidden = !refused;
  byId("unanswered").hidden = current || refused || (!overview && !fault && age < oldAfter);
  byId("causes").classList.toggle("outdated", !current);
  byId("main").classList.toggle("outdated", !current || overview.last_known);
}

const nextStep = (next) => next && element("p", "", element("b", "", "Next: "), ...withCode(next));

function showCauses(causes) {
  show("causes", ...causes.map((c) => withData(element("li", "",
    element("h2", c.severity, c.summary, c.index && `: ${c.index}`),
    element("p", "", ...withCode(c.detail)),
    nextStep(c.next),
    element("p", "quiet", c.since && `Since ${new Date(c.since).toLocaleString(undefined, { timeZoneName: "short" })} (${ago(c.since)}) · `, element("code", "", c.code)),
  ), { key: [c.code, c.index, c.server].join(), severity: c.severity })));
}

function describeServer({ down, down_since, lag_seconds }) {
  if (down) return `down for ${wholeSeconds(secondsSince(down_since))}`;
  return lag_seconds ? `${duration(lag_seconds)} behind` : "up to date";
}

function showFlow(status, kafka) {
  const { checkpoint, leader } = status;
  const part = (name, title, ...lines) => element("li", status.causes.find((c) => c.part === name)?.severity,
    element("h2", "", title), ...lines.filter(Boolean).map((line) => element("p", "", line)));
  const purged = checkpoint.purged_at && -secondsSince(checkpoint.purged_at);
  show("flow",
    part("mysql", "MySQL",
      ...Object.entries(status.servers ?? {}).map(([name, server]) => `${name}: ${describeServer(server)}`),
      checkpoint.polled_through ? `Polled through ${checkpoint.polled_through}` : checkpoint.file && `Read to ${checkpoint.file}:${checkpoint.offset}`,
      purged && (purged > 0 ? `Binlog kept for ${duration(purged)} more` : "The binlog may have expired")),
    part("capture", "Tidemark",
      leader?.alive ? `Leader ${leader.id}` : "No leader",
      leader?.alive ? `${counted(status.events_published, "document")} sent` : leader && `Last seen ${ago(leader.renewed_at)}`),
    kafka && part("kafka", "Kafka", `${counted(status.kafka_backlog, "event")} waiting`),
    part("cluster", "Search cluster", `${duration(status.lag_seconds)} behind MySQL`, `Failed documents: ${count(status.failures)}`));
}

function shape(tag, attributes, text = "") {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.textContent = text;
  return made;
}

// An axis has one unit, chosen by its peak: its size, and what follows each number.
const countUnit = () => [1, ""];
const timeUnit = (peak) => [[86400, " d"], [3600, " h"], [60, " min"]].find(([size]) => peak >= 2 * size) ?? [1, " s"];

// showChart leaves a gap where a sample is null. Its scale never ends below least.
function showChart(name, samples, key, least, format, unitFor) {
  const [left, right, top, bottom] = [58, 516, 10, 110];
  const end = Date.parse(samples.at(-1)?.time);
  const span = Math.max(60000, end - Date.parse(samples[0]?.time) || 0);
  const peak = Math.max(least, ...samples.map((sample) => sample[key]));
  const [size, unit] = unitFor(peak);
  const magnitude = size * 10 ** Math.floor(Math.log10(peak / size));
  const ceiling = Math.ceil(peak / magnitude) * magnitude;
  const y = (value) => bottom - (value / ceiling) * (bottom - top);
  const path = samples.map((sample, i) => {
    if (sample[key] === null) return "";
    const point = `${right - ((end - Date.parse(sample.time)) / span) * (right - left)} ${y(sample[key])}`;
    return `${i === 0 || samples[i - 1][key] === null ? `M${point}` : ""}L${point}`;
  });
  byId(`${name}-chart`).replaceChildren(
    ...[0, ceiling / 2, ceiling].flatMap((value) => [
      shape("path", { class: "grid", d: `M${left} ${y(value)}H${right}` }),
      shape("text", { x: left - 6, y: y(value) + 4, "text-anchor": "end" }, (value / size).toLocaleString("en") + unit)]),
    shape("text", { x: left, y: 126 }, `${duration(Math.round(span / 1000))} ago`),
    shape("text", { x: right, y: 126, "text-anchor": "end" }, "now"),
    shape("path", { class: "series", d: path.join("") }));
  const now = samples.at(-1)?.[key] ?? null;
  show(`${name}-now`, now === null ? "unknown" : format(now));
}

const uses = { live: "serves searches", building: "not searched", previous: "kept for a rollback" };

function noteOn(index, generation) {
  if (index.unlisted) return "Not in the configuration";
  if (generation.pending_vectors && !generation.problem) return `Vectors pending: ${count(generation.pending_vectors)}`;
  if (generation.state !== "live") return generation.problem;
  if (!index.drift) return "";
  const { found, missing, stale, orphaned, remaining } = index.drift;
  const wrong = missing + stale + orphaned;
  return wrong ? `Found ${ago(found)}: ${count(wrong)} wrong, ${count(remaining)} not repaired` : "";
}

const verified = (index) => (index.verified_at ? ago(index.verified_at) : "not yet");

const generationRows = ([name, index]) => index.generations.map((g) => ({
  key: g.index,
  tone: index.unlisted ? "quiet" : "",
  cells: [name, g.index, `${g.state} (${uses[g.state]})`, g.state === "live" && duration(index.lag_seconds), count(g.failures), g.state === "live" && verified(index), noteOn(index, g)],
}));

// The patterns of for_each whose indexes are all shown.
const unfolded = new Set();

// families groups the indexes by their pattern, if it has many. Any other index is a family of one.
function families(all) {
  const sizes = new Map();
  for (const [, { pattern }] of all) sizes.set(pattern, (sizes.get(pattern) ?? 0) + 1);
  const grouped = new Map();
  for (const entry of all) {
    const { pattern } = entry[1];
    const name = pattern && sizes.get(pattern) > fewIndexes ? pattern : entry[0];
    grouped.set(name, [...(grouped.get(name) ?? []), entry]);
  }
  return [...grouped];
}

// familyRows gives the worst of a family's figures, and then a few indexes that stand out.
function familyRows([pattern, members]) {
  if (members.length === 1) return generationRows(members[0]);
  const indexes = members.map(([, index]) => index);
  const generations = indexes.flatMap((index) => index.generations);
  const oldest = indexes.reduce((a, b) => (new Date(b.verified_at ?? 0) < new Date(a.verified_at ?? 0) ? b : a));
  const standOut = members.filter(([, index]) => index.generations.some((g) => g.failures || g.blocked || g.problem || g.state === "building" || noteOn(index, g)));
  const open = unfolded.has(pattern);
  const summary = {
    key: pattern,
    cells: [element("b", "", pattern), `${count(members.length)} indexes`, `${count(generations.filter((g) => g.state === "live").length)} live`,
      duration(Math.max(0, ...indexes.filter((index) => !index.unlisted).map((index) => index.lag_seconds))),
      count(indexes.reduce((sum, index) => sum + index.failures, 0)), verified(oldest),
      withData(element("button", "", open ? "Show fewer" : "Show all"), { pattern })],
  };
  return [summary, ...(open ? members : standOut.slice(0, fewIndexes)).flatMap(generationRows)];
}

function showTables(all) {
  const rows = (list, cells) => all.flatMap((tables) => tables[list].map((entry, i) => ({ key: `${tables.index} ${i}`, cells: [tables.index, entry.table, ...cells(entry)] })));
  show("tables", table(["Index", "Table", "Path", "A change costs"], rows("uses", (use) => [use.path, use.cost]), "Not known yet."));
  show("work", table(["Index", "Table", "Changes", "Ignored", "Reconciles", "Read", "Written", "Spared"],
    rows("work", (w) => [w.changes, w.ignored, w.reconciles, w.read, w.written, w.spared].map(count)), "No row has changed yet."));
}

function showIndexes(indexes) {
  const all = Object.entries(indexes ?? {});
  show("indexes", table(["Index", "Generation", "State", "Behind by", "Failures", "Verified", "Note"], families(all).flatMap(familyRows), "None is built yet."));
  show("index", ...all.filter(([, index]) => !index.unlisted).map(([name]) => withData(new Option(name, name), { key: name })));
}

function progressOf(job) {
  const [{ done, expected, text, then }, pace] = [overview.progress[job.id], overview.paces[job.id]];
  return element("span", "",
    expected && Object.assign(element("progress", ""), { max: expected, value: done }),
    text,
    pace?.rows_per_second && `, ${count(Math.ceil(pace.rows_per_second))} a second`,
    pace?.seconds_left && `, about ${duration(pace.seconds_left)} left${then ? `, then ${then}` : ""}`);
}

// showRunning puts loads and rebuilds first, since those are what people come to watch.
function showRunning(open) {
  const loads = (job) => job.kind === "snapshot" || job.kind === "rebuild";
  // Nobody waits for a job of a previous generation that gets no changes.
  const idle = (job) => overview.status.indexes[job.index]?.generations.some((g) => g.index === job.generation && g.state === "previous" && g.problem);
  const long = open.filter((job) => secondsSince(job.created) >= longJob && !idle(job)).sort((a, b) => loads(b) - loads(a));
  show("running", ...long.slice(0, fewJobs).map((job) => withData(element("p", "",
    element("b", "", `${job.kind} of ${job.index}`), job.state === "paused" && " (paused)", " ", progressOf(job)), { key: job.id })));
}

function showJobs(jobs) {
  const open = jobs.filter(isOpen);
  const shown = [...open.slice(0, openJobsShown), ...jobs.filter((job) => !isOpen(job)).slice(-endedJobsShown).reverse()];
  showRunning(open);
  show("jobs", table(["Job", "Kind", "Generation", "State", "Progress", "Note"], shown.map((job) => ({
    key: job.id,
    tone: isOpen(job) ? "" : "quiet",
    cells: [job.id, job.kind, job.generation, job.state, progressOf(job), job.waiting ? `Waiting: ${job.waiting}` : job.outcome ?? job.cause],
  })), "None."),
  open.length > openJobsShown && element("p", "quiet", ...withCode(`${counted(open.length - openJobsShown, "more open job")}: \`tidemark jobs list\` shows all.`)));
}

// failureRows gives a document one row, or one for each reason if its generations differ.
function failureRows({ index, id, reasons }) {
  const stateOf = (name) => overview.status.indexes?.[index]?.generations.find((g) => g.index === name)?.state ?? name;
  return reasons.map(({ reason, generations, time }) => ({
    key: JSON.stringify([generations[0], id]),
    cells: [index, id, generations.map(stateOf).join(", "), ago(time), reason],
  }));
}

function showFailures() {
  const { documents, partial, error } = failures;
  const shown = allFailuresShown ? documents : documents.slice(0, fewFailures);
  show("failures", table(["Index", "ID", "Fails in", "When", "Reason"], shown.flatMap(failureRows), error ? "" : "None."),
    documents.length > fewFailures && element("button", "", allFailuresShown ? "Show fewer" : `Show all ${count(documents.length)}`),
    error && element("p", "critical", error),
    partial && element("p", "quiet", ...withCode("There may be more. `tidemark failures list` shows all.")));
}

// Listing the failures reads them all, so it is done only when their number changes, and now and then.
async function refreshFailures(total) {
  if (failures.reading || (total === failures.total && Date.now() - failures.read < failuresEvery)) return;
  failures.reading = true;
  try {
    failures = { ...(total ? await get("v1/failures/documents") : { documents: [] }), total, read: Date.now() };
  } catch (error) {
    failures = { documents: failures.documents, error: error.message };
  }
  if (overview) showFailures();
}

async function refresh() {
  try {
    overview = await get("v1/overview");
    [received, fault] = [Date.now(), null];
  } catch (error) {
    fault = error;
    return showAge();
  }
  const { status, samples } = overview;
  show("name", status.name);
  show("version", overview.version);
  showCauses(status.causes);
  showFlow(status, overview.kafka);
  showChart("lag", samples, "lag_seconds", 1, duration, timeUnit);
  showChart("rate", samples, "events_per_second", 10, count, countUnit);
  showIndexes(status.indexes);
  showTables(overview.tables);
  showJobs(status.jobs ?? []);
  showFailures();
  refreshFailures(status.failures);
  byId("main").hidden = !status.indexes;
  showAge();
}

function describeLookUp(found) {
  const side = (value, error) => (error ? "(unknown)" : value || "(none)");
  const rows = found.fields.map((f) => ({
    key: f.path,
    tone: f.differs ? "differs" : "",
    cells: [(f.differs ? "≠ " : "") + f.path, side(f.mysql, found.mysql_error), side(f.index, found.index_error)],
  }));
  return [
    element("h3", found.headline.severity || "good", found.headline.text),
    found.why && element("p", "", ...withCode(found.why)),
    ...(found.details ?? []).flatMap(({ text, quote }) => [element("p", "", ...withCode(text)), element("pre", "", quote)]),
    nextStep(found.next),
    element("p", "quiet", `ID ${JSON.stringify(found.id)}, as it was at ${clock(Date.now())}. Compare again for the present.`),
    table(["Field", "MySQL", "Index"], rows, ""),
  ];
}

// lookUps tells the latest look-up from a slower, earlier one.
let lookUps = 0;

byId("look-up").addEventListener("submit", async (event) => {
  event.preventDefault();
  const mine = ++lookUps;
  show("document", element("p", "quiet", "Reading both sides…"));
  let answer;
  try {
    answer = describeLookUp(await get(`v1/document?${new URLSearchParams({ index: byId("index").value, id: byId("id").value, trim: true })}`));
  } catch (error) {
    // If one side cannot be read, the answer still has the other.
    answer = error.body?.headline ? describeLookUp(error.body) : [element("p", "critical", error.message)];
  }
  if (mine === lookUps) show("document", ...answer);
});

byId("look-up").addEventListener("input", () => {
  lookUps++;
  show("document");
});

byId("indexes").addEventListener("click", ({ target }) => {
  const { pattern } = target.dataset;
  if (!pattern) return;
  if (!unfolded.delete(pattern)) unfolded.add(pattern);
  showIndexes(overview.status.indexes);
});

byId("failures").addEventListener("click", ({ target }) => {
  if (target.nodeName !== "BUTTON") return;
  allFailuresShown = !allFailuresShown;
  showFailures();
});

byId("login").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", byId("token").value.trim());
  refresh();
});

// A hidden tab's timers are slowed.
document.addEventListener("visibilitychange", () => document.hidden || refresh());
setInterval(showAge, 500);

(async function keepFresh() {
  const began = Date.now();
  try {
    await refresh();
  } finally {
    setTimeout(keepFresh, refreshEvery - (Date.now() - began));
  }
})();
