package security

import (
	"strings"
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
)

// The account refuses plain connections, so a change that arrives shows that the queries and the binlog both had TLS.
// MariaDB before 11.4 offers none, nor does the proxy of the other cases.
func TestMySQLIsReachedByTLSWhenItOffersIt(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Setup{Direct: true})
	var offered bool
	r.Must(r.DB.QueryRowContext(r.Ctx, "SELECT @@ssl_cert IS NOT NULL OR VERSION() REGEXP '^(11[.][4-9]|1[2-9]).*MariaDB'").Scan(&offered))
	r.CreateItems(2)
	if offered {
		r.Exec("ALTER USER " + r.ID + " REQUIRE SSL")
		r.Configure(rig.ItemsIndex + "mysql: {tls: false}")
		r.Answers(2, `Access denied.*requires TLS`, "run", "--once")
	}
	address := strings.Replace(r.MySQLURL, "${MYSQL_PASSWORD}", r.Password, 1)
	if proposed := r.Tidemark("init", "--mysql", address, "--table", "items").Stdout; strings.Contains(proposed, "tls") {
		r.Failf("init proposes a setting for what is the default:\n%s", proposed)
	}
	r.Configuref("%smysql: {url: null, servers: {eu: %q}}", rig.ItemsIndex, r.MySQLURL)
	r.Start("run")
	r.Wait()
	r.Exec("UPDATE items SET name = 'new' WHERE id = 1")
	r.Wait()
	r.Equal("items", rig.ItemsOracle)
}
