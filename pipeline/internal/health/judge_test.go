package health

import (
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/internal/job"
	"github.com/tidemark/tidemark/pipeline/internal/state"
)

func TestAFaultHasOneCause(t *testing.T) {
	now := time.Now()
	earlier := now.Add(-time.Hour)
	type scene struct {
		doc   *model.State
		live  *model.Generation
		facts *Facts
	}
	failedRebuild := model.Job{ID: "1", Kind: model.JobRebuild, Alias: "items", Generation: "items-000002", State: model.JobFailed, Ended: earlier}
	reconciling := []model.Job{{ID: "2", Kind: model.JobReconcile, Alias: "items", Generation: "items-000001", State: model.JobRunning}}
	series := func(jobs int, since time.Time) []model.JobSeries {
		return []model.JobSeries{{Kind: model.JobReconcile, Jobs: jobs, LastJob: "2", Since: since, Latest: now}}
	}
	rebuild := func(s scene, block model.Block, obstacle model.Obstacle) {
		s.doc.Generations = append(s.doc.Generations, model.Generation{Alias: "items", Number: 2, Role: model.Building, Block: block, Skipped: block.Cause != ""})
		s.doc.Jobs = []model.Job{{ID: "2", Kind: model.JobRebuild, Alias: "items", Generation: "items-000002", State: model.JobRunning, Obstacle: obstacle}}
	}
	for name, c := range map[string]struct {
		change func(scene)
		want   string
	}{
		"well":          {func(scene) {}, ""},
		"no leader":     {func(s scene) { s.doc.Lease.Owner = "" }, "no_leader"},
		"MySQL is away": {func(s scene) { s.doc.Lease.RenewedAt, s.facts.MySQL = earlier, model.Outage{Seen: now} }, "mysql_unreachable"},
		"a wrong password": {func(s scene) {
			s.doc.Lease.RenewedAt, s.facts.MySQL = earlier, model.Outage{Seen: now, Answered: true, Login: true}
		}, "mysql_login_refused"},
		"a server behind":    {func(s scene) { s.doc.Lease.RenewedAt, s.facts.MySQL = earlier, model.Outage{Seen: now, Answered: true} }, "mysql_unusable"},
		"MySQL is back":      {func(s scene) { s.facts.MySQL.Seen = now.Add(-time.Second) }, ""},
		"nobody tries MySQL": {func(s scene) { s.doc.Lease, s.facts.MySQL.Seen = model.Lease{}, earlier }, "no_leader"},
		"Kafka is away": {func(s scene) {
			s.doc.Health = model.Health{Stalled: model.StageWriting, Kafka: model.Outage{Since: earlier, Seen: now}}
		}, "kafka_unreachable"},
		"a broker hands over": {func(s scene) { s.doc.Health.Kafka = model.Outage{Since: now, Seen: now} }, ""},
		"a partition": {func(s scene) {
			s.doc.Health = model.Health{Stalled: model.StageApplying, Stuck: model.StuckPartition{Events: 1}}
		}, "kafka_partition_stuck"},
		"a replica":          {func(s scene) { s.doc.Health = model.Health{Replica: "stopped", ReplicaStopped: true, Lag: time.Hour} }, "replication_stopped"},
		"a stall":            {func(s scene) { s.doc.Health = model.Health{Stalled: model.StageReading, Lag: time.Hour} }, "stalled"},
		"lag":                {func(s scene) { s.doc.Health.Lag = 20 * time.Second }, "lagging"},
		"lag between polls":  {func(s scene) { s.doc.Health.Lag, s.facts.Tuning.Polled = 20*time.Second, true }, ""},
		"a block stalls all": {func(s scene) { s.live.Block.Cause, s.doc.Health.Stalled = "closed", model.StageWriting }, "index_blocked items"},
		"a skipped block":    {func(s scene) { s.live.Block.Cause, s.live.Skipped = "closed", true }, "index_blocked items"},
		"paused":             {func(s scene) { s.live.Paused, s.facts.Failures["items-000001"] = "many; retry", 9 }, "index_paused items"},
		"suspended":          {func(s scene) { s.live.Suspended = "no table" }, "index_suspended items"},
		"abandoned":          {func(s scene) { s.live.Abandoned = now }, "index_abandoned items"},
		"a shard":            {func(s scene) { s.live.Gaps.Unreadable = "denied" }, "shard_unreadable items"},
		"a server": {func(s scene) {
			s.live.Gaps.Down, s.doc.Health.Servers = []string{"us"}, &model.ServersHealth{{Name: "us", Down: "x"}}
		}, "server_down items us"},
		"failures and drift": {func(s scene) { s.live.Drift.Remaining, s.facts.Failures["items-000001"] = 1, 1 }, "failed_documents items, drift items"},
		"repaired drift":     {func(s scene) { s.live.Drift = model.Drift{Found: earlier, Stale: 1, Scheduled: true} }, "drift_repaired items"},
		"drift of long ago":  {func(s scene) { s.live.Drift = model.Drift{Found: now.Add(-25 * time.Hour), Stale: 1, Scheduled: true} }, ""},
		"polling's hard deletes": {func(s scene) {
			s.live.Drift, s.facts.Tuning.Polled = model.Drift{Found: earlier, Orphaned: 1, Scheduled: true}, true
		}, ""},
		"a mass delete": {func(s scene) {
			s.live.MassDelete = &model.MassDelete{Job: "2"}
			s.doc.Jobs = []model.Job{{ID: "2", Kind: model.JobReconcile, Alias: "items", Generation: "items-000001", State: model.JobPaused}}
		}, "mass_delete items"},
		"a failed rebuild":                 {func(s scene) { s.doc.Jobs = []model.Job{failedRebuild} }, "rebuild_failed items"},
		"a later generation":               {func(s scene) { s.doc.Jobs, s.live.Number = []model.Job{failedRebuild}, 3 }, ""},
		"a rebuild is due":                 {func(s scene) { s.facts.Listed["items"] = Configured{RebuildReason: "changed"} }, "rebuild_due items"},
		"an older file":                    {func(s scene) { s.facts.Listed["items"] = Configured{Outdated: true} }, "file_outdated items"},
		"an outgrown mapping":              {func(s scene) { s.live.Outgrown, s.facts.Listed["items"] = "v", Configured{RebuildReason: "v"} }, "mapping_outgrown items"},
		"a taken alias":                    {func(s scene) { s.live.AliasTakenBy = "other" }, "alias_taken items"},
		"a reconcile":                      {func(s scene) { s.doc.Jobs = reconciling }, "catching_up items"},
		"a reconcile of a suspended index": {func(s scene) { s.doc.Jobs, s.live.Suspended = reconciling, "no column" }, "index_suspended items"},
		"a reconcile of a blocked index":   {func(s scene) { s.doc.Jobs, s.live.Block.Cause = reconciling, "closed" }, "index_blocked items"},
		"a reconcile with no leader":       {func(s scene) { s.doc.Jobs, s.doc.Lease.Owner = reconciling, "" }, "no_leader"},
		"a long series":                    {func(s scene) { s.doc.Jobs, s.live.Series = reconciling, series(3, earlier) }, "costly_changes items"},
		"a burst":                          {func(s scene) { s.doc.Jobs, s.live.Series = reconciling, series(9, now.Add(-time.Second)) }, "catching_up items"},
		"two long reconciles":              {func(s scene) { s.doc.Jobs, s.live.Series = reconciling, series(2, earlier) }, "catching_up items"},
		"a series that has ended": {func(s scene) {
			s.doc.Jobs, s.live.Series = []model.Job{{ID: "2", Kind: model.JobReconcile, State: model.JobDone, Ended: now.Add(-time.Minute)}}, series(3, earlier)
		}, ""},
		"a rebuild":                   {func(s scene) { rebuild(s, model.Block{}, model.Obstacle{}) }, ""},
		"a blocked rebuild":           {func(s scene) { rebuild(s, model.Block{Cause: "closed"}, model.Obstacle{}) }, "job_stalled items"},
		"a lasting obstacle":          {func(s scene) { rebuild(s, model.Block{}, model.Obstacle{Since: earlier, Seen: now}) }, "job_stalled items"},
		"a brief obstacle":            {func(s scene) { rebuild(s, model.Block{}, model.Obstacle{Since: now, Seen: now}) }, ""},
		"an obstacle that was passed": {func(s scene) { rebuild(s, model.Block{}, model.Obstacle{Since: earlier, Seen: now, Rows: 5}) }, ""},
		"left the file":               {func(s scene) { s.live.Unlisted, s.facts.Listed = true, nil }, "index_unlisted items"},
		"the leader lacks it":         {func(s scene) { s.live.Unlisted = true }, "index_suspended items"},
	} {
		doc := model.State{
			Lease:       model.Lease{Owner: "me", RenewedAt: now, Duration: time.Hour},
			Generations: []model.Generation{{Alias: "items", Number: 1, Role: model.Live}},
		}
		facts := Facts{Listed: map[string]Configured{"items": {}}, Failures: map[string]int{}, Tuning: model.Tuning{StallAfter: time.Minute}}
		c.change(scene{&doc, &doc.Generations[0], &facts})
		facts.State = state.New(doc, job.Traits)
		var got []string
		for _, found := range Judge(facts) {
			got = append(got, strings.TrimSpace(string(found.Code)+" "+found.Index+" "+found.Server))
			if found.Detail == "" || found.Next == "" {
				t.Errorf("%s: no detail or no next step in %+v", name, found)
			}
		}
		if strings.Join(got, ", ") != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAPartitionIsStuckOnlyAmongMovingOnes(t *testing.T) {
	for name, c := range map[string]struct {
		second func(second int64) model.Backlog
		stuck  bool
	}{
		"the other moves":          {func(s int64) model.Backlog { return model.Backlog{Applied: s, Events: 1} }, true},
		"the other stops soon too": {func(s int64) model.Backlog { return model.Backlog{Applied: min(s, 2), Events: 1} }, false},
		"the other is idle":        {func(int64) model.Backlog { return model.Backlog{} }, false},
	} {
		var ps partitions
		for second := range int64(20) {
			got := ps.stuck([]model.Backlog{c.second(second), {Applied: 7, Events: 3}}, time.Unix(100+second, 0), 10*time.Second)
			want := model.StuckPartition{}
			if c.stuck && second > 10 {
				want = model.StuckPartition{Number: 1, Events: 3, Since: time.Unix(100, 0)}
			}
			if got != want {
				t.Errorf("%s, at %d s: got %+v, want %+v", name, second, got, want)
			}
		}
		if got := ps.stuck([]model.Backlog{{}, {Applied: 8, Events: 2}}, time.Unix(121, 0), 10*time.Second); got.Events > 0 {
			t.Errorf("%s: still stuck after it moved: %+v", name, got)
		}
	}
}
