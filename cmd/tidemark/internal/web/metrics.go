package web

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/tidemark/tidemark/cmd/tidemark/internal/present"
	"github.com/tidemark/tidemark/internal/cause"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline"
)

func (e *endpoints) metricsHandler() http.Handler {
	registry := prometheus.NewRegistry()
	prometheus.WrapRegistererWith(prometheus.Labels{"pipeline": e.name}, registry).MustRegister(
		collector{e}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

// collector reads the state at each scrape, so no value outlives its subject.
type collector struct{ *endpoints }

// Describe names nothing, because which metrics exist depends on the state.
func (collector) Describe(chan<- *prometheus.Desc) {}

// emitter sends metrics with a set of labels.
type emitter struct {
	to            chan<- prometheus.Metric
	names, values []string
}

func (m emitter) with(name, value string) emitter {
	return emitter{m.to, append(slices.Clone(m.names), name), append(slices.Clone(m.values), value)}
}

func (m emitter) emit(kind prometheus.ValueType, name, help string, value float64) {
	description := prometheus.NewDesc("tidemark_"+name, help, m.names, nil)
	metric, err := prometheus.NewConstMetric(description, kind, value, m.values...)
	if err != nil {
		metric = prometheus.NewInvalidMetric(description, err)
	}
	m.to <- metric
}

func (m emitter) gauge(name, help string, value float64) {
	m.emit(prometheus.GaugeValue, name, help, value)
}

func (m emitter) counter(name, help string, value int64) {
	m.emit(prometheus.CounterValue, name, help, float64(value))
}

func (m emitter) flag(name, help string, set bool) {
	m.gauge(name, help, map[bool]float64{true: 1}[set])
}

// instant writes the zero time as 0.
func (m emitter) instant(name, help string, t time.Time) {
	m.gauge(name, help, float64(max(t.UnixMilli(), 0))/1000)
}

func (c collector) Collect(to chan<- prometheus.Metric) {
	m := emitter{to: to}
	status, err := c.monitor.status(context.Background())
	var unknownFor time.Duration
	if err != nil {
		// An outage of the cluster is when the lag matters most.
		unknownFor = c.monitor.unknownFor()
	}
	if err == nil && status.Leader == nil && status.LagSeconds == 0 { // nobody has ever led
		unknownFor = time.Since(c.monitor.started)
	}
	m.with("version", c.version).gauge("build_info", "Always 1.", 1)
	m.flag("state_readable", "Whether the state index could be read. If not, the last known values are given, and the lag rises.", err == nil)
	m.flag("leader", "Whether this process leads.", present.Leads(status) && status.Leader.ID == c.node.ID())
	m.causes(status.Causes)
	if c.kafka {
		m.gauge("kafka_lag_events", "Events in Kafka that the sinks have not applied.", float64(status.KafkaBacklog))
	}
	if purged := status.Checkpoint.PurgedAt; !purged.IsZero() {
		m.gauge("binlog_time_left_seconds", "The least time before MySQL expires the binlog that a restart needs.", time.Until(purged).Seconds())
	}
	for name, server := range status.Servers {
		m := m.with("server", name)
		m.flag("server_up", "Whether the leader could last use this one of several MySQL servers.", server.Down == "")
		m.gauge("server_lag_seconds", "How long ago its changes were last read to the end; 0 while reading keeps up.", server.LagSeconds+unknownFor.Seconds())
	}
	abandoned := !present.Leads(status) && status.LagSeconds > c.stallAfter.Seconds()
	for alias, activity := range c.node.Activity() {
		m, index := m.with("index", alias), status.Indexes[alias]
		m.gauge("lag_seconds", "The age of the oldest commit that may not be in the index.", index.LagSeconds+unknownFor.Seconds())
		m.flag("stalled", "Whether nothing has advanced, or led, for stall_after.", index.Stalled != "" || abandoned || unknownFor > c.stallAfter)
		m.activity(activity)
		live, _ := present.LiveGeneration(index)
		m.work(c.node.Work(live.Index))
		m.liveGeneration(index)
		m.jobs(status, alias)
	}
}

// causes gives a code that does not hold as 0, so that a rule with a misspelt code can be told from a quiet one.
func (m emitter) causes(causes []cause.Cause) {
	const help = "1 for each reason why the pipeline is not well; `tidemark status` gives its next step."
	labelled := func(c cause.Cause) emitter {
		return m.with("code", string(c.Code)).with("severity", string(c.Severity)).with("index", c.Index).with("server", c.Server)
	}
	for _, kind := range cause.Kinds {
		if !slices.ContainsFunc(causes, func(c cause.Cause) bool { return c.Code == kind.Code }) {
			labelled(kind).gauge("cause", help, 0)
		}
	}
	// Two causes may have the same labels, as when two generations wait. A repeated series would fail the whole scrape.
	emitted := map[cause.Cause]bool{}
	for _, c := range causes {
		labels := cause.Cause{Code: c.Code, Index: c.Index, Server: c.Server}
		if emitted[labels] {
			continue
		}
		emitted[labels] = true
		labelled(c).gauge("cause", help, 1)
		labelled(c).instant("cause_since_timestamp_seconds", "When a cause began; 0 is unknown.", c.Since)
	}
}

func (m emitter) activity(a pipeline.Activity) {
	const processed = "Documents that this process has written or deleted."
	m.with("op", "put").counter("processed_total", processed, a.Written)
	m.with("op", "delete").counter("processed_total", processed, a.Deleted)
	m.counter("duplicate_total", "Changes that this process skipped, because it had seen them or the index had a newer version.", a.Duplicates)
	m.counter("failed_total", "Documents that this process has listed as failures.", a.Failed)
	m.gauge("page_size", "Documents in the latest page of a job that this process ran.", float64(a.PageSize))
}

func (m emitter) work(byTable map[string]pipeline.TableWork) {
	const documents = "Documents of the live generation that this process has read, written or spared for a table's changes."
	for table, work := range byTable {
		m := m.with("table", table)
		m.counter("table_changes_total", "Changed rows that this process has seen.", work.Changes)
		m.counter("table_ignored_changes_total", "Those of them that could alter no document.", work.Ignored)
		m.counter("table_reconciles_total", "Reconciles that they caused, and that this process has finished.", work.Reconciles)
		m.with("step", "read").counter("table_documents_total", documents, work.Read)
		m.with("step", "written").counter("table_documents_total", documents, work.Written)
		m.with("step", "spared").counter("table_documents_total", documents, work.Spared)
	}
}

func (m emitter) liveGeneration(index pipeline.IndexStatus) {
	live, _ := present.LiveGeneration(index)
	m.instant("last_success_timestamp_seconds", "A time before which every commit is in the index or listed as a failure, but for those that polling cannot see.", index.SyncedTo)
	m.flag("suspended", "Whether the index lacks changes until an operator acts.", live.Problem != "")
	m.flag("rebuild_due", "Whether the definition has changed, or the mapping no longer fits the columns.", index.RebuildDue)
	m.gauge("failed_documents", "Documents that are listed as failures now.", float64(live.Failures))
	m.gauge("pending_vectors", "Documents of the live generation that wait for a vector.", float64(live.PendingVectors))
	m.instant("verified_timestamp_seconds", "When the leader's last comparison began that left the index equal to MySQL; 0 if there has been none.", index.VerifiedAt)
	var wouldRemove int64
	if index.MassDelete != nil {
		wouldRemove = index.MassDelete.Documents
	}
	m.gauge("mass_delete_documents", "Documents that a stopped job would remove, once that is approved.", float64(wouldRemove))
	if d := index.Drift; !d.Found.IsZero() {
		for kind, count := range map[model.DifferenceKind]int64{model.Missing: d.Missing, model.Outdated: d.Stale, model.Orphaned: d.Orphaned} {
			m.with("kind", string(kind)).gauge("drift_found_documents", "Wrong documents found by the last verify or repair job.", float64(count))
		}
		m.gauge("drift_remaining_documents", "Those of them that no repair or reconcile has rewritten.", float64(d.Remaining))
	}
}

// jobs also gives the cursor, which is the feed's while no job scans.
func (m emitter) jobs(status pipeline.Status, alias string) {
	cursorTime, cursorID := status.Checkpoint.ReadTo, 0.0
	for _, job := range status.Jobs {
		if job.Index != alias || !present.IsOpen(job) {
			continue
		}
		m := m.with("job_id", job.ID).with("kind", string(job.Kind))
		m.gauge("job_rows", "Rows that an open job has done.", float64(job.Rows))
		m.gauge("job_estimated_rows", "Rows that it is expected to do; 0 is unknown.", float64(job.Total))
		m.flag("job_paused", "Whether it is paused.", job.State == model.JobPaused)
		if job.Cursor == nil || job.Cursor.After == nil {
			continue
		}
		if at, err := time.Parse(time.DateTime, job.Cursor.After.Time); err == nil {
			cursorTime = at
		}
		if id, err := strconv.ParseInt(job.Cursor.After.Key, 10, 64); err == nil {
			cursorID = float64(id)
		}
	}
	m.instant("cursor_timestamp_seconds", "The updated_at that a scan has reached, or else the time to which changes were read.", cursorTime)
	m.gauge("cursor_id", "The key that a scan has reached, if it is an integer; otherwise 0.", cursorID)
}
