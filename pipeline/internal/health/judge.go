package health

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/cause"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/plural"
	"github.com/tidemark/tidemark/pipeline/internal/state"
)

const (
	// Kafka is away for less than this whenever a broker hands over.
	briefOutage = 3 * time.Second
	// usualLag is the most that counts as in sync.
	usualLag = 10 * time.Second

	byItself = "; the pipeline goes on by itself"
)

// Facts are what a pipeline is judged by.
type Facts struct {
	State *state.State
	// MySQL is the latest stored outage.
	MySQL model.Outage
	// Listed has each configured alias.
	Listed map[string]Configured
	// Failures counts by generation.
	Failures map[string]int
	Tuning   model.Tuning
}

type judge struct {
	Facts
	doc model.State
	led bool
}

// Judge returns why the pipeline is not well, the worst first. A fault has one cause: what
// follows from it, as a stall does from a blocked index, is left out.
func Judge(f Facts) []cause.Cause {
	j := judge{Facts: f, doc: f.State.Document()}
	j.led = state.Alive(j.doc.Lease)
	causes := []cause.Cause{}
	for _, alias := range slices.Sorted(maps.Keys(f.Listed)) {
		for _, c := range slices.Concat(j.ofIndex(alias), j.ofJobs(alias), j.ofVectors(alias)) {
			causes = append(causes, c.Of(alias))
		}
	}
	causes = slices.Concat(j.withServers(causes), j.unlisted(), j.withWaits(j.ofPipeline()))
	cause.Sort(causes)
	return withoutConsequences(causes)
}

func one(code cause.Code, since time.Time, detail, next string) []cause.Cause {
	return []cause.Cause{cause.New(code, since, detail, next)}
}

// ofPipeline returns at most one cause, the one nearest the root.
func (j judge) ofPipeline() []cause.Cause {
	h, mysql, stage := j.doc.Health, j.MySQL, j.State.Stalled(j.Tuning.StallAfter)
	switch away := mysql.Outlasts(j.doc.Lease); {
	case away && mysql.Login:
		return one(cause.MySQLLoginRefused, mysql.Since, "MySQL refuses the login: "+mysql.Error, "restore the account, or put its new password in the configuration and restart")
	case away && mysql.Answered:
		return one(cause.MySQLUnusable, mysql.Since, "MySQL cannot be used: "+mysql.Error, "fix that"+byItself)
	case away:
		return one(cause.MySQLUnreachable, mysql.Since, "MySQL is unreachable: "+mysql.Error, "start MySQL, or check the network"+byItself)
	case !j.led:
		return one(cause.NoLeader, j.doc.Lease.RenewedAt, "no process leads the pipeline", "start `tidemark run`; if it exits, its last line says why")
	case h.Kafka.Seen.Sub(h.Kafka.Since) >= briefOutage:
		return one(cause.KafkaUnreachable, h.Kafka.Since, "the leader cannot use Kafka: "+h.Kafka.Error, "start the brokers, or check the network"+byItself)
	case h.ReplicaStopped:
		return one(cause.ReplicationStopped, h.ReplicatedTo, h.Replica, "see SHOW REPLICA STATUS on that server, fix its error, and run START REPLICA")
	case j.heldByBlock():
		return nil
	case h.Stuck.Events > 0:
		detail := fmt.Sprintf("partition %d of topic %s has stalled while others advance (events waiting: %d)", h.Stuck.Number, j.doc.Transport.Topic, h.Stuck.Events)
		if h.Stuck.Others > 0 {
			detail += fmt.Sprintf(", and so have %d more", h.Stuck.Others)
		}
		return one(cause.PartitionStuck, h.Stuck.Since, detail, "read the sinks' logs, and restart the one that has this partition")
	case stage != "":
		return []cause.Cause{j.stall(stage)}
	}
	return j.lagging()
}

// heldByBlock reports whether a blocked index holds the whole flow back.
func (j judge) heldByBlock() bool {
	return slices.ContainsFunc(j.doc.Generations, func(g model.Generation) bool {
		_, listed := j.Listed[g.Alias]
		return listed && (g.Role == model.Live || j.State.IsTakingAlias(g.Index())) && state.HoldsFlowBack(g)
	})
}

func (j judge) stall(stage model.Stage) cause.Cause {
	c := cause.New(cause.Stalled, j.doc.Health.Advanced, "stalled at "+j.doc.Health.Describe(stage), "read the log of the leader, "+j.doc.Lease.Owner)
	switch stage {
	case model.StageReplication:
		c.Part, c.Since, c.Next = cause.MySQL, j.doc.Health.ReplicatedTo, "find what slows the replica, or point mysql.url at its source"
	case model.StageReading:
		c.Part, c.Next = cause.MySQL, "check that MySQL answers, and "+c.Next
	case model.StageApplying:
		c.Part, c.Next = cause.Kafka, "check that a sink runs (`tidemark run --role sink`), and read its log"
	case model.StageWriting, model.StageJob:
		c.Next = "look for locks in MySQL and for load on the cluster, and " + c.Next
	}
	return c
}

// usualLag allows for the wait for the next poll, which StallAfter includes.
func (j judge) usualLag() time.Duration {
	if j.Tuning.Polled {
		return max(usualLag, j.Tuning.StallAfter)
	}
	return usualLag
}

func (j judge) lagging() []cause.Cause {
	h, lag := j.doc.Health, j.State.Lag(j.led)
	if lag <= j.usualLag() {
		return nil
	}
	detail := fmt.Sprintf("the lag is %s", lag.Round(time.Second))
	if h.Replica != "" {
		detail += ": " + h.Replica
	} else if h.Backlog > 0 {
		detail += ", with " + plural.Of(h.Backlog, "event") + " in Kafka"
	}
	return one(cause.Lagging, time.Now().Add(-lag), detail, "wait; if it keeps growing, look at the load on MySQL and the cluster")
}

// withServers says why and since when each server is down. One that no index lacks yet gets a cause of its own.
func (j judge) withServers(causes []cause.Cause) []cause.Cause {
	if j.doc.Health.Servers == nil || !j.led {
		return causes
	}
	for _, server := range *j.doc.Health.Servers {
		if server.Down == "" {
			continue
		}
		if !slices.ContainsFunc(causes, func(c cause.Cause) bool { return c.Server == server.Name }) {
			unused := cause.New(cause.ServerDown, server.Since, "nothing is read from MySQL server "+server.Name+", which is down", "start it, or check the network")
			unused.Server = server.Name
			causes = append(causes, unused)
		}
		for i := range causes {
			if c := &causes[i]; c.Server == server.Name {
				c.Detail, c.Since = c.Detail+": "+server.Down, cmp.Or(server.Since, c.Since)
			}
		}
	}
	return causes
}

func (j judge) unlisted() (causes []cause.Cause) {
	for _, g := range j.doc.Generations {
		if _, listed := j.Listed[g.Alias]; listed || slices.ContainsFunc(causes, func(c cause.Cause) bool { return c.Index == g.Alias }) {
			continue
		}
		c := cause.New(cause.IndexUnlisted, g.SyncedTo, g.Alias+" is not in the configuration, so it gets no changes; searches still find its old documents",
			"run `tidemark drop "+g.Alias+"`, or list it again and run `tidemark apply`")
		if j.led && !g.Unlisted {
			c.Since, c.Detail = time.Time{}, g.Alias+" is not in this configuration, but the leader still follows it"
			c.Next = "once no process lists it, run `tidemark drop " + g.Alias + "`"
		}
		causes = append(causes, c.Of(g.Alias))
	}
	return causes
}
