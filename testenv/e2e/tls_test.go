package e2e

import (
	"strings"
	"testing"
)

// The account refuses plain connections, so a change that arrives shows that the queries and the binlog both had TLS.
// MariaDB before 11.4 offers none, nor does the proxy of the other cases.
func TestMySQLIsReachedByTLSWhenItOffersIt(t *testing.T) {
	t.Parallel()
	r := newRig(t, setup{direct: true})
	var offered bool
	r.must(r.db.QueryRowContext(r.ctx, "SELECT @@ssl_cert IS NOT NULL OR VERSION() REGEXP '^(11[.][4-9]|1[2-9]).*MariaDB'").Scan(&offered))
	r.createItems(2)
	if offered {
		r.exec("ALTER USER " + r.id + " REQUIRE SSL")
		r.configure(itemsIndex + "mysql: {tls: false}")
		r.answers(2, `Access denied.*requires TLS`, "run", "--once")
	}
	address := strings.Replace(r.mysqlURL, "${MYSQL_PASSWORD}", r.password, 1)
	if proposed := r.tidemark("init", "--mysql", address, "--table", "items").Stdout; strings.Contains(proposed, "tls") {
		r.failf("init proposes a setting for what is the default:\n%s", proposed)
	}
	r.configuref("%smysql: {url: null, servers: {eu: %q}}", itemsIndex, r.mysqlURL)
	r.start("run")
	r.wait()
	r.exec("UPDATE items SET name = 'new' WHERE id = 1")
	r.wait()
	r.equal("items", itemsOracle)
}
