//go:build full

package replica

import (
	"database/sql"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/replication"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/testenv"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// groupServer starts a server that is set up for a group, and a Monitor whose user has the usual grants.
func groupServer(t *testing.T, version string, args ...string) (address string, m *Monitor, exec func(string)) {
	t.Helper()
	args = append(args, "--plugin-load-add=group_replication.so", "--report-host=127.0.0.1", "--group-replication-start-on-boot=OFF",
		"--group-replication-group-name=aaaaaaaa-0000-0000-0000-000000000001")
	mysql, err := testenv.StartMySQL(t.Context(), testenv.MySQLOptions{Version: version, GTID: true, Args: args})
	must(t, err)
	t.Cleanup(func() { must(t, mysql.Close()) })
	admin, err := sql.Open("mysql", mysql.DSN(""))
	must(t, err)
	t.Cleanup(func() { must(t, admin.Close()) })
	exec = func(statements string) {
		t.Helper()
		for statement := range strings.SplitSeq(statements, ";") {
			_, err := admin.ExecContext(t.Context(), statement)
			must(t, err)
		}
	}
	exec("CREATE USER reader@'127.0.0.1'; GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO reader@'127.0.0.1'")
	server, err := conn.Open(t.Context(), conn.Config{Network: "tcp", Address: mysql.Addr(), User: "reader"})
	must(t, err)
	t.Cleanup(func() { must(t, server.Close()) })
	return mysql.Addr(), NewMonitor(server), exec
}

const grantTables = `GRANT SELECT ON performance_schema.replication_group_members TO reader@'127.0.0.1';
	GRANT SELECT ON performance_schema.replication_connection_status TO reader@'127.0.0.1'`

func TestAnOldMemberNeedsTheGrant(t *testing.T) {
	_, m, exec := groupServer(t, "5.7", "--master-info-repository=TABLE", "--relay-log-info-repository=TABLE")
	if _, err := m.Replication(t.Context()); !model.IsError[*model.ConfigError](err) || !strings.Contains(err.Error(), "replication_group_members") {
		t.Fatalf("without the grant: %v, want a refusal that names it", err)
	}
	exec(grantTables)
	channels, err := m.Replication(t.Context())
	if err != nil || len(channels) > 0 {
		t.Fatalf("a server that never joined gave %+v and %v", channels, err)
	}
}

// A group on 5.7 listens on every interface, so the same tables are read on 8.4.
func TestTheTablesShowThatAMemberHasLeft(t *testing.T) {
	address, m, exec := groupServer(t, "8.4", "--group-replication-communication-stack=MYSQL")
	exec(grantTables)
	membership := func() replication.Channels {
		t.Helper()
		channels, err := m.listedMembership(t.Context())
		must(t, err)
		return channels
	}
	exec("SET GLOBAL group_replication_bootstrap_group = ON, GLOBAL group_replication_local_address = '" + address + `';
		CHANGE REPLICATION SOURCE TO SOURCE_USER = 'root' FOR CHANNEL 'group_replication_recovery'; START GROUP_REPLICATION; CREATE DATABASE shop`)
	if online := membership(); len(online) != 1 || online[0].Queued || online.Trouble() != "" {
		t.Errorf("an ONLINE member gave %+v", online)
	}
	if err := m.awaitApplied(t.Context(), "aaaaaaaa-0000-0000-0000-000000000001:1000", 100*time.Millisecond); !errors.Is(err, conn.ErrBehindGroup) {
		t.Errorf("a transaction that is not applied gave %v", err)
	}
	exec("STOP GROUP_REPLICATION")
	if left := membership(); !strings.Contains(left.Stopped(), "is not ONLINE") {
		t.Errorf("a member that has left gave %+v", left)
	}
	exec("RESET REPLICA ALL")
	if reset := membership(); len(reset) > 0 {
		t.Errorf("a server that has left for good gave %+v", reset)
	}
}
