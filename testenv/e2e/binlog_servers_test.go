package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/testenv"
)

// serverIs says whether the case's MySQL is "mariadb", "mysql", or at least a
// version, as in "mysql8.4". A leading "!" reverses the answer.
func (r *rig) serverIs(kind string) bool {
	r.Helper()
	if opposite, ok := strings.CutPrefix(kind, "!"); ok {
		return !r.serverIs(opposite)
	}
	if kind == "elasticsearch" {
		_, nodes, err := r.engine.Do(r.ctx, http.MethodGet, "/_nodes/_local/plugins", nil)
		r.must(err)
		return !strings.Contains(string(nodes), "opensearch_version")
	}
	var version string
	r.must(r.db.QueryRowContext(r.ctx, "SELECT VERSION()").Scan(&version))
	mariaDB := strings.Contains(version, "MariaDB")
	switch kind {
	case "mariadb":
		return mariaDB
	case "mysql":
		return !mariaDB
	}
	var major, minor, leastMajor, leastMinor int
	if _, err := fmt.Sscanf(kind, "mysql%d.%d", &leastMajor, &leastMinor); err != nil {
		r.failf("no such kind of server: %q", kind)
	}
	_, err := fmt.Sscanf(version, "%d.%d", &major, &minor)
	r.must(err)
	return !mariaDB && (major > leastMajor || major == leastMajor && minor >= leastMinor)
}

// unguard takes a leading [KIND] off a step, and says whether the step is for this server.
func (r *rig) unguard(st step) (_ step, applies bool) {
	kind, guarded := strings.CutPrefix(st.name, "[")
	if !guarded || len(st.args) == 0 {
		return st, true
	}
	st.name, st.args = st.args[0], st.args[1:]
	return st, r.serverIs(strings.TrimSuffix(kind, "]"))
}

// privateMySQL is for a case that stops a server, changes its settings, or
// makes every pipeline on it reconcile.
func privateMySQL(t *testing.T, options testenv.MySQLOptions) *testenv.MySQL {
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
