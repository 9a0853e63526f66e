package identity

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/model"
)

// Verdict is how a configured database relates to the one that the pipeline follows.
type Verdict int

// The verdicts, from the best to the worst.
const (
	// Continues: it is the same server, or one whose GTIDs hold the saved position.
	Continues Verdict = iota
	// Down: its address is the same, and does not answer.
	Down
	// Failover: its address is the same, and leads to another server.
	Failover
	// Unreachable: its address is new, and does not answer.
	Unreachable
	// Behind: its address is new, and it has only some of the transactions.
	Behind
	// Other: nothing shows that it continues the database.
	Other
)

// Pair is a followed database, and the configured one in its place.
type Pair struct {
	Was     model.DatabaseID
	Now     model.Identification
	Verdict Verdict
}

// Comparison is how a process's databases differ from the record.
type Comparison struct {
	// Worst is the pair with the worst verdict. A server that does not answer counts only if no other continues.
	Worst Pair
	// Missing are followed, and not configured.
	Missing []model.DatabaseID
	// Returning names the configured servers that `apply` has removed.
	Returning []string
	// Next is the record of a pipeline that follows the configured databases.
	Next model.Databases
}

// compare pairs databases by name. An unnamed one goes with whichever fits best, so mysql.url can become mysql.servers and back.
// reached has the server that this process last found under each name, if the pipeline followed it.
func compare(record model.Databases, checkpoint model.Position, found []model.Identification, reached map[string]string) Comparison {
	c := Comparison{Next: model.Databases{Removed: record.Removed}}
	var pairs []Pair
	for _, was := range record.Followed {
		for _, now := range found {
			if now.Name == was.Name || now.Name == "" || was.Name == "" {
				sameAddress := was.Address == "" || was.Address == now.Address || reached[now.Name] == was.Server
				pairs = append(pairs, Pair{was, now, judge(was, now, savedGTIDs(checkpoint, was.Name), sameAddress)})
			}
		}
	}
	slices.SortStableFunc(pairs, func(a, b Pair) int { return cmp.Compare(a.Verdict, b.Verdict) })
	paired, taken := map[string]bool{}, map[string]Pair{}
	for _, p := range pairs {
		if _, isTaken := taken[p.Now.Name]; isTaken || paired[p.Was.Name] {
			continue
		}
		paired[p.Was.Name], taken[p.Now.Name] = true, p
		if p.Now.Err == nil || p.Verdict == Other || pairs[0].Verdict != Continues {
			c.Worst = p
		}
	}
	if len(pairs) == 0 && len(record.Followed) > 0 && len(found) > 0 {
		c.Worst = Pair{record.Followed[0], found[0], Other}
	}
	for _, was := range record.Followed {
		if !paired[was.Name] {
			c.Missing = append(c.Missing, was)
		}
	}
	for _, now := range found {
		next := now.DatabaseID
		if p, known := taken[now.Name]; known && now.Err != nil && p.Verdict != Other {
			next, next.Name = p.Was, now.Name
		}
		c.Next.Followed = append(c.Next.Followed, next)
	}
	return c
}

func judge(was model.DatabaseID, now model.Identification, gtids string, sameAddress bool) Verdict {
	named := was.Address != "" || was.Database != ""
	sameName := was.Database == now.Database || (now.FoldsNames || now.Err != nil) && strings.EqualFold(was.Database, now.Database)
	sameID := was.Server == now.Server
	overlap := model.NoOverlap
	// A MariaDB replica never has its primary's server_id, so such a server's like GTIDs are its own.
	if now.Holds != nil && (now.HasUUID || !sameID) {
		overlap = now.Holds(gtids)
	}
	switch {
	case was.Server == "" && now.Err == nil: // nothing was ever read from it
		return Continues
	case named && !sameName:
		return Other
	case now.Err != nil && sameAddress:
		return Down
	case now.Err != nil:
		return Unreachable
	case sameID && (was.Host == "" || was.Host == now.Host), was.Cluster != "" && was.Cluster == now.Cluster, overlap == model.FullOverlap:
		return Continues
	case sameAddress, sameID && now.HasUUID: // the same data on another host was moved there, or copied
		return Failover
	case overlap == model.PartialOverlap:
		return Behind
	}
	return Other
}

func savedGTIDs(checkpoint model.Position, name string) string {
	if checkpoint.Servers != nil {
		checkpoint = checkpoint.Servers[name]
	}
	if checkpoint.Poll != nil {
		return checkpoint.Poll.GTIDs
	}
	return checkpoint.GTIDs
}

// Difference names both databases.
func (p Pair) Difference() string {
	text := fmt.Sprintf("the pipeline follows %s, and this is %s", p.Was, p.Now.DatabaseID)
	switch p.Verdict {
	case Unreachable, Down:
		text += ", which cannot be asked whether it is the same"
	case Behind:
		text += ", which is behind it and may yet catch up"
	default:
	}
	return text
}

// Removal says that a followed server is not configured.
func Removal(was model.DatabaseID) string {
	return fmt.Sprintf("the pipeline follows server %s, %s, which this file lacks", was.Name, was)
}

// MismatchError refuses a process whose databases are not the pipeline's. It is a ConfigError.
type MismatchError struct {
	// OtherDatabase is false if servers are only missing.
	OtherDatabase bool
	mistake       error
}

func (e *MismatchError) Error() string { return e.mistake.Error() }
func (e *MismatchError) Unwrap() error { return e.mistake }

// Finding shows the mismatch as the result of a check.
func (e *MismatchError) Finding() model.Finding {
	mistake, _ := errors.AsType[*model.ConfigError](e.mistake)
	return mistake.Finding()
}

func (p Pair) refusal() error {
	return &MismatchError{OtherDatabase: true, mistake: model.Mistake(p.Now.Key(), "%s, so nothing was changed", p.Difference()).
		Fix("correct the URL, or give this file a name and indexes of its own; " +
			"to follow this database from now on, stop the pipeline and run `tidemark apply --new-source`")}
}

// Refusal returns the mismatch that no waiting can end, or nil.
func (c Comparison) Refusal() error {
	switch {
	case c.Worst.Verdict == Other:
		return c.Worst.refusal()
	case len(c.Missing) > 0:
		return &MismatchError{mistake: model.Mistake("mysql.servers", "%s, so nothing was changed", Removal(c.Missing[0])).
			Fix("put it back, or delete its documents with `tidemark apply --prune`; `tidemark plan` counts them")}
	}
	return nil
}
