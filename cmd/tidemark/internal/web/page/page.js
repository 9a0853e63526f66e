"use strict";

const refreshEvery = 2000;
const lagWorthNoting = 10;
const endedJobsShown = 5;

const byId = (id) => document.getElementById(id);

// All text goes in as text nodes, so that nothing from a row can become markup.
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function table(headings, rows, whenEmpty) {
  if (rows.length === 0) return element("p", "quiet", whenEmpty);
  return element("table", "",
    element("tr", "", ...headings.map((heading) => element("th", "", heading))),
    ...rows.map(({ tone = "", cells }) => element("tr", tone, ...cells.map((cell) => element("td", "", cell)))));
}

const count = (n) => Math.round(n).toLocaleString("en");
const secondsSince = (time) => (Date.now() - Date.parse(time)) / 1000;
const isOpen = (job) => job.state === "running" || job.state === "paused";

function duration(seconds) {
  if (seconds < 1) return `${Math.max(0, Math.round(seconds * 1000))} ms`;
  if (seconds < 90) return `${+seconds.toFixed(1)} s`;
  if (seconds < 5400) return `${Math.round(seconds / 60)} min`;
  if (seconds < 172800) return `${+(seconds / 3600).toFixed(1)} h`;
  return `${Math.round(seconds / 86400)} days`;
}

async function get(path) {
  const token = sessionStorage.getItem("token");
  const response = await fetch(path, { headers: token ? { Authorization: `Bearer ${token}` } : {}, signal: AbortSignal.timeout(20000) });
  const body = await response.json();
  if (!response.ok) throw Object.assign(new Error(body.error), { status: response.status });
  return body;
}

// judge gives the worst thing that is true of the pipeline.
function judge(status, idleLag) {
  if (!status.leader?.alive) return ["bad", "No process leads: changes are not being followed"];
  if (status.stalled) return ["bad", `Stalled at ${status.stalled}`];
  const indexes = Object.entries(status.indexes).map(([name, index]) => ({ ...index, name, live: index.generations.find((g) => g.state === "live") }));
  const first = (test) => indexes.find(test);
  let index;
  if ((index = first((i) => i.live?.problem))) return ["bad", index.live.problem];
  if ((index = first((i) => i.live?.failures))) return ["bad", `${index.name} has failed documents: ${count(index.live.failures)}`];
  if ((index = first((i) => i.drift?.remaining))) return ["bad", `${index.name} differs from MySQL in ${count(index.drift.remaining)} documents`];
  if ((index = first((i) => !i.live))) return ["busy", `${index.name} is not built yet`];
  const pass = status.jobs.find((job) => isOpen(job) && (job.kind === "snapshot" || job.kind === "reconcile"));
  if (pass) return ["busy", `The ${pass.kind} of ${pass.index} is ${pass.state}`];
  if (status.lag_seconds > lagWorthNoting + idleLag) return ["busy", `Behind by ${duration(status.lag_seconds)}`];
  return ["good", status.checkpoint.polled_through ? "Polling is up to date; hard deletes wait for the next reconcile" : "In sync"];
}

function showVerdict(tone, text) {
  Object.assign(byId("verdict"), { className: tone, textContent: text });
  document.title = `${tone === "bad" ? "⚠ " : ""}Tidemark ${byId("name").textContent}`;
}

function describeServer({ down, down_since, lag_seconds }) {
  if (down) return `down for ${duration(secondsSince(down_since))}`;
  return lag_seconds ? `${duration(lag_seconds)} behind` : "up to date";
}

function showFlow(status, kafka) {
  const { checkpoint, leader, stalled = "" } = status;
  const stage = (title, stuck, ...lines) => element("li", stuck ? "bad" : "", element("h2", "", title), ...lines.filter(Boolean).map((line) => element("p", "", line)));
  const purged = checkpoint.purged_at && -secondsSince(checkpoint.purged_at);
  const servers = Object.entries(status.servers ?? {});
  const readingStuck = stalled.includes("MySQL");
  const sinksStuck = stalled.includes("Kafka");
  byId("flow").replaceChildren(
    stage("MySQL", readingStuck || servers.some(([, server]) => server.down),
      ...servers.map(([name, server]) => `${name}: ${describeServer(server)}`),
      checkpoint.polled_through ? `Polled through ${checkpoint.polled_through}` : checkpoint.file && `${checkpoint.file}:${checkpoint.offset}`,
      purged && (purged > 0 ? `Binlog kept for ${duration(purged)} more` : "The binlog may have expired")),
    stage("Capture", !leader?.alive || (stalled && !readingStuck && !sinksStuck),
      leader?.alive ? leader.id : "No leader",
      leader?.alive ? `${count(status.events_published)} sent in this term` : leader && `Last seen ${duration(secondsSince(leader.renewed_at))} ago`),
    ...(kafka ? [stage("Kafka", sinksStuck, `${count(status.kafka_backlog)} events waiting`)] : []),
    stage("Index", sinksStuck, `Lag ${duration(status.lag_seconds)}`, `Failed documents: ${count(status.failures)}`));
}

function shape(tag, attributes, text = "") {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.textContent = text;
  return made;
}

// showChart leaves a gap where a sample is null. Its scale never ends below least.
function showChart(name, samples, key, least, format) {
  const [left, right, top, bottom] = [58, 516, 10, 110];
  const end = Date.parse(samples.at(-1)?.time);
  const span = Math.max(60000, end - Date.parse(samples[0]?.time) || 0);
  const peak = Math.max(least, ...samples.map((sample) => sample[key]));
  const magnitude = 10 ** Math.floor(Math.log10(peak));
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
      shape("text", { x: left - 6, y: y(value) + 4, "text-anchor": "end" }, value ? format(value) : "0")]),
    shape("text", { x: left, y: 126 }, `${duration(Math.round(span / 1000))} ago`),
    shape("text", { x: right, y: 126, "text-anchor": "end" }, "now"),
    shape("path", { class: "series", d: path.join("") }));
  const now = samples.at(-1)?.[key] ?? null;
  byId(`${name}-now`).textContent = now === null ? "unknown" : format(now);
}

function noteOn(index, generation) {
  if (generation.problem || generation.state !== "live") return generation.problem ?? "";
  if (index.rebuild_due) return `A rebuild is due: ${index.rebuild_reason}`;
  if (!index.drift) return "";
  const { found, missing, stale, orphaned, remaining } = index.drift;
  return `Compared ${duration(secondsSince(found))} ago: ${count(missing + stale + orphaned)} wrong, ${count(remaining)} not mended`;
}

function showIndexes(indexes) {
  const rows = Object.entries(indexes).flatMap(([name, index]) => index.generations.map((g) => ({
    tone: g.problem ? "bad" : "",
    cells: [name, g.index, g.state, g.state === "live" ? duration(index.lag_seconds) : "", count(g.failures), noteOn(index, g)],
  })));
  byId("indexes").replaceChildren(table(["Index", "Generation", "State", "Lag", "Failures", "Note"], rows, "None is built yet."));
  if (byId("index").length === 0) byId("index").append(...Object.keys(indexes).map((name) => new Option(name, name)));
}

function progressOf(job) {
  if (!isOpen(job) || job.total <= job.rows) return `${count(job.rows)} rows`;
  const bar = Object.assign(element("progress", ""), { max: job.total, value: job.rows });
  return element("span", "", bar, `${count(job.rows)} of ~${count(job.total)}`);
}

function showJobs(jobs) {
  const shown = [...jobs.filter(isOpen), ...jobs.filter((job) => !isOpen(job)).slice(-endedJobsShown).reverse()];
  const rows = shown.map((job) => ({
    tone: job.state === "failed" ? "bad" : isOpen(job) ? "" : "quiet",
    cells: [job.id, job.kind, job.generation, job.state, progressOf(job), job.waiting ?? job.outcome ?? job.cause ?? ""],
  }));
  byId("jobs").replaceChildren(table(["Job", "Kind", "Generation", "State", "Progress", "Note"], rows, "None."));
}

function showFailures(failures, total) {
  const rows = failures.map((f) => ({ cells: [f.generation, f.id, `${duration(secondsSince(f.time))} ago`, f.reason] }));
  byId("failures").replaceChildren(table(["Generation", "ID", "When", "Reason"], rows, "None."));
  if (total > failures.length) byId("failures").append(element("p", "quiet", `tidemark failures list shows all ${count(total)}.`));
}

async function refresh() {
  try {
    const history = await get("v1/history");
    showChart("lag", history.samples, "lag_seconds", 1, duration);
    showChart("rate", history.samples, "events_per_second", 10, count);
    const status = await get("v1/status");
    const { failures } = status.failures > 0 ? await get("v1/failures") : { failures: [] };
    byId("name").textContent = status.name;
    byId("version").textContent = history.version;
    showVerdict(...judge(status, history.idle_lag_seconds));
    showFlow(status, history.kafka);
    showIndexes(status.indexes);
    showJobs(status.jobs);
    showFailures(failures, status.failures);
    Object.assign(byId("main"), { hidden: false, className: "" });
    byId("login").hidden = true;
  } catch (error) {
    const refused = error.status === 401;
    byId("login").hidden = !refused;
    byId("main").className = "outdated";
    if (!refused) showVerdict("bad", error.status ? error.message : `Tidemark does not answer: ${error.message}`);
    else showVerdict("busy", sessionStorage.getItem("token") ? "That token is not http.token" : "Enter http.token");
  }
}

const verdicts = {
  equal: ["good", "The index equals MySQL."],
  absent: ["quiet", "Neither side has this document."],
  expired: ["quiet", "It has expired, so the alias hides it."],
  missing: ["bad", "Missing from the index, or on its way."],
  stale: ["bad", "The index differs, or a change is on its way."],
  orphaned: ["bad", "Only the index has it, or its delete is on its way."],
};

byId("look-up").addEventListener("submit", async (event) => {
  event.preventDefault();
  const result = byId("document");
  result.replaceChildren(element("p", "quiet", "Reading both sides…"));
  try {
    const found = await get(`v1/document?${new URLSearchParams({ index: byId("index").value, id: byId("id").value })}`);
    const [tone, text] = verdicts[found.verdict];
    const rows = found.fields.map((f) => ({ tone: f.differs ? "bad" : "", cells: [(f.differs ? "≠ " : "") + f.path, f.mysql, f.index] }));
    result.replaceChildren(element("p", tone, found.reason ? `It cannot be built: ${found.reason}` : text), table(["Field", "MySQL", "Index"], rows, ""));
  } catch (error) {
    result.replaceChildren(element("p", "bad", error.message));
  }
});

byId("login").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", byId("token").value);
  refresh();
});

(async function keepFresh() {
  await refresh();
  setTimeout(keepFresh, refreshEvery);
})();
