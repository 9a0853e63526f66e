package rig

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/testenv"
)

// ServerIs says whether the case's MySQL is "mariadb", "mysql", or at least a
// version, as in "mysql8.4"; or whether its engine is "elasticsearch8" or later, or "opensearch3".
// A leading "!" reverses the answer.
func (r *Rig) ServerIs(kind string) bool {
	r.Helper()
	if opposite, ok := strings.CutPrefix(kind, "!"); ok {
		return !r.ServerIs(opposite)
	}
	switch kind {
	case "elasticsearch8":
		node := r.describeNode()
		return !strings.Contains(node, "opensearch_version") && !strings.Contains(node, `"version":"7.10.`)
	case "opensearch3":
		return strings.Contains(r.describeNode(), `"opensearch_version":"3.`)
	}
	var version string
	r.Must(r.DB.QueryRowContext(r.Ctx, "SELECT VERSION()").Scan(&version))
	mariaDB := strings.Contains(version, "MariaDB")
	switch kind {
	case "mariadb":
		return mariaDB
	case "mysql":
		return !mariaDB
	}
	var major, minor, leastMajor, leastMinor int
	if _, err := fmt.Sscanf(kind, "mysql%d.%d", &leastMajor, &leastMinor); err != nil {
		r.Failf("no such kind of server: %q", kind)
	}
	_, err := fmt.Sscanf(version, "%d.%d", &major, &minor)
	r.Must(err)
	return !mariaDB && (major > leastMajor || major == leastMajor && minor >= leastMinor)
}

func (r *Rig) describeNode() string {
	r.Helper()
	_, node, err := r.Engine.Do(r.Ctx, http.MethodGet, "/_nodes/_local/plugins", nil)
	r.Must(err)
	return string(node)
}

// PrivateMySQL is for a case that stops a server, changes its settings, or
// makes every pipeline on it reconcile.
func PrivateMySQL(t *testing.T, options testenv.MySQLOptions) *testenv.MySQL {
	t.Helper()
	server, err := testenv.StartMySQL(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := server.Close(); err != nil {
			t.Error(err)
		}
	})
	return server
}

// SelectOnly takes away all that the product's user has beyond SELECT.
func (r *Rig) SelectOnly() {
	r.Helper()
	r.Exec("REVOKE REPLICATION SLAVE, REPLICATION CLIENT ON *.* FROM " + r.ID)
}

// TimeApart returns a time that the binlog, whose times are whole seconds and which
// a replay reads with a second to spare, tells from all that came before the call.
func (r *Rig) TimeApart() string {
	apart := time.Now().Truncate(time.Second).Add(2 * time.Second)
	time.Sleep(time.Until(apart))
	return apart.Format(time.RFC3339)
}

// SecondServer returns a rig for a database of the same name on the GTID server. It serves only for SQL and traps.
func (r *Rig) SecondServer() *Rig {
	us := &Rig{T: r.T, ID: r.ID, Ctx: r.Ctx}
	us.useMySQL(Setup{GTID: true})
	us.MySQLURL = strings.Replace(us.MySQLURL, "${MYSQL_PASSWORD}", us.Password, 1)
	return us
}
