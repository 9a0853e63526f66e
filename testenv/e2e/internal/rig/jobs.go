package rig

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tidemark/tidemark/testenv/internal/product"
)

// ListedJob is an entry of `jobs list --json`.
type ListedJob struct {
	ID, Kind, State, Cause, Waiting string
	Rows, Total                     int
	Report                          VerifyReport
}

// VerifyReport is one index's part of `verify --json`.
type VerifyReport struct {
	Checked, Missing, Stale, Orphaned int
	Samples                           []struct{ ID, Kind string }
}

// UntilJob polls until the newest job of a kind is as wanted.
func (r *Rig) UntilJob(kind string, wanted func(ListedJob) bool) (newest ListedJob) {
	r.Helper()
	r.Until(func() error {
		var list struct{ Jobs []ListedJob }
		r.Must(json.Unmarshal([]byte(r.Tidemark("jobs", "list", "--json").Stdout), &list))
		for _, job := range list.Jobs {
			if job.Kind == kind {
				newest = job
			}
		}
		if newest.ID == "" || !wanted(newest) {
			return fmt.Errorf("the newest %s job is %+v", kind, newest)
		}
		return nil
	})
	return newest
}

func WaitsFor(why string) func(ListedJob) bool {
	return func(job ListedJob) bool { return strings.Contains(job.Waiting, why) }
}

func (r *Rig) FullPasses() (jobs []string) {
	for _, job := range r.Status().Jobs {
		if job.Kind == "reconcile" || job.Kind == "snapshot" {
			jobs = append(jobs, job.Kind+" "+job.ID)
		}
	}
	return jobs
}

// NeverReconciled shows that no full pass has hidden a loss.
func (r *Rig) NeverReconciled() {
	r.Helper()
	if jobs := r.Status().Jobs; len(jobs) != 1 {
		r.Failf("want the snapshot to be the only job: %+v", jobs)
	}
}

// Snapshot returns the one snapshot job as it is saved now.
func (r *Rig) Snapshot() product.Job {
	r.Helper()
	job, err := r.Status().OnlyJob("snapshot")
	r.Must(err)
	return job
}

// UntilSnapshot polls the one snapshot job until it is as wanted.
func (r *Rig) UntilSnapshot(wanted func(product.Job) bool) product.Job {
	r.Helper()
	var job product.Job
	r.UntilStatus(func(status product.Status) (err error) {
		if job, err = status.OnlyJob("snapshot"); err == nil && !wanted(job) {
			err = fmt.Errorf("the snapshot is still %s at %d of %d rows", job.State, job.Rows, job.Total)
		}
		return err
	})
	return job
}
