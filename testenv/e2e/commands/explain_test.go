package commands

import (
	"regexp"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/mysqlproxy"
)

// throughSwitchboard configures a way to MySQL that the case can cut.
func throughSwitchboard(r *rig.Rig, rest string) *rig.Switchboard {
	board := r.NewSwitchboard(r.MySQLProxy.Addr())
	r.Configuref("mysql: {url: %q}\n%s", strings.Replace(r.MySQLURL, r.MySQLProxy.Addr(), board.Addr(), 1), rest)
	return board
}

func TestExplainShowsTheServerThatAnswers(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Setup{})
	r.CreateItems(2)
	board := throughSwitchboard(r, rig.ItemsIndex)
	r.Tidemark("run", "--once")
	explain := []string{"explain", r.Alias("items"), "1"}

	board.LeadTo("")
	r.Answers(1, `(?s)^MySQL cannot be read, so this is the index's side alone.*Next: .*tidemark check.*id +\(unknown\) +1\n`, explain...)
	r.Answers(1, `The index has no such document`, "explain", r.Alias("items"), "3")

	board.LeadTo(r.MySQLProxy.Addr())
	r.Configuref("elasticsearch: {url: %q}\n%s", r.NewSwitchboard("").Addr(), rig.ItemsIndex)
	r.Answers(1, `(?s)^The index cannot be read.*by the file's definition.*Next: .*id +1 +\(unknown\)`, explain...)
}

func TestExplainGivesNoReasonThatWasNotShown(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Setup{})
	r.CreateItems(1)
	r.Configure("indexes: {items: {table: items, where: id > 1}}")
	// The first query finds the row.
	r.TrapQuery(mysqlproxy.Rule{Action: mysqlproxy.Fail, Match: regexp.MustCompile("tidemark:explain"), Skip: 1})
	r.Answers(1, `has the row in \S+, but gives no document for it.\s+The search for a reason ended early:\n.*Error.*\s+Next: look again`, "preview", r.Alias("items"), "1")
}
