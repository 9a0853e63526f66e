package health

import (
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/cause"
	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/internal/job"
	"github.com/tidemark/tidemark/pipeline/internal/state"
)

func TestTheNextStepCanBeTaken(t *testing.T) {
	on := func(id string, kind model.JobKind, generation string, as model.JobState) model.Job {
		return model.Job{ID: id, Kind: kind, Alias: "items", Generation: generation, State: as}
	}
	load := on("1", model.JobSnapshot, "items-000001", model.JobRunning)
	for name, c := range map[string]struct {
		leader, suspended string
		jobs              []model.Job
		code              cause.Code
		next              string
	}{
		"a load":                {"me", "", []model.Job{load}, cause.FirstLoad, "wait"},
		"a load with no leader": {"", "", []model.Job{load}, cause.FirstLoad, "it cannot advance until you clear `no_leader`"},
		"a suspended load":      {"me", "no column", []model.Job{load}, cause.FirstLoad, "it cannot advance until you clear `index_suspended`"},
		"behind a paused load": {"me", "", []model.Job{
			on("1", model.JobSnapshot, "items-000001", model.JobPaused), on("2", model.JobReconcile, "items-000001", model.JobRunning),
		}, cause.CatchingUp, "run `tidemark jobs resume 1`"},
		"a rebuild has begun": {"me", "no column", []model.Job{on("2", model.JobRebuild, "items-000002", model.JobRunning)}, cause.IndexSuspended, "let job 2"},
	} {
		s := state.New(model.State{
			Lease: model.Lease{Owner: c.leader, RenewedAt: time.Now(), Duration: time.Hour}, Jobs: c.jobs,
			Generations: []model.Generation{{Alias: "items", Number: 1, Role: model.Live, Suspended: c.suspended}},
		}, job.Traits)
		causes := Judge(Facts{State: s, Listed: map[string]Configured{"items": {}}, Tuning: model.Tuning{StallAfter: time.Minute}})
		if found, _ := lists.Find(causes, func(found cause.Cause) bool { return found.Code == c.code }); !strings.HasPrefix(found.Next, c.next) {
			t.Errorf("%s: want %s to say %q, got %v", name, c.code, c.next, causes)
		}
	}
}
