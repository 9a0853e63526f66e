package testenv

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/go-sql-driver/mysql"
)

// MySQLOptions choose a MySQL server. The zero value is 8.4 on stock settings.
type MySQLOptions struct {
	// Version is "5.7", "8.0", "8.4", "9" or "mariadb". Empty means TIDEMARK_TEST_MYSQL_VERSION, or else 8.4.
	Version string
	// GTID sets gtid_mode on or off. MariaDB has its own kind of GTID whatever this says.
	GTID bool
	// ServerID is server_id. Zero means 1, as on a stock server.
	ServerID uint32
	// Args are further mysqld options. They come last, so they win.
	Args []string
}

// DefaultMySQLOptions are those of the shared server: GTID follows TIDEMARK_TEST_GTID. StartMySQL
// does not read that variable, so that a test can insist on a server without GTIDs.
func DefaultMySQLOptions() (MySQLOptions, error) {
	switch value := os.Getenv(EnvGTID); strings.ToLower(value) {
	case "", "0", "off", "false":
		return MySQLOptions{}, nil
	case "1", "on", "true":
		return MySQLOptions{GTID: true}, nil
	default:
		return MySQLOptions{}, fmt.Errorf("%s is %q: use on or off", EnvGTID, value)
	}
}

// MySQL is a MySQL or MariaDB server.
type MySQL struct {
	server
	config *mysql.Config
}

// StartMySQL starts a new, empty server with its binary log on, and waits until it answers.
func StartMySQL(ctx context.Context, opts MySQLOptions) (*MySQL, error) {
	program, err := findMySQL(ctx, opts.Version)
	if err != nil {
		return nil, err
	}
	template, err := program.template(ctx, opts.Args)
	if err != nil {
		return nil, err
	}
	m := &MySQL{}
	err = startTogether(ctx, "MySQL", node{&m.server, 1, func() error {
		m.config, m.ready = rootConfig(m.addr), m.ping
		args := m.arguments(program, opts)
		m.command = func() *exec.Cmd { return exec.Command(program.path, args...) }
		// A starting server deletes the temporary files it finds, so servers cannot share a folder.
		if err := os.Mkdir(m.path("tmp"), 0o700); err != nil {
			return err
		}
		return cloneTree(template, m.path("data"), copyFile)
	}})
	if err != nil {
		return nil, err
	}
	return m, nil
}

func (m *MySQL) arguments(program mysqld, opts MySQLOptions) []string {
	args := append(program.baseArgs(m.path("data")),
		"--bind-address=127.0.0.1",
		"--port="+m.ports[0].String(),
		"--socket="+m.path("mysql.sock"),
		"--pid-file="+m.path("mysql.pid"),
		"--tmpdir="+m.path("tmp"),
		"--server-id="+strconv.FormatUint(uint64(cmp.Or(opts.ServerID, 1)), 10),
	)
	if program.mariaDB {
		args = append(args, "--log-bin=binlog", "--binlog-format=ROW")
	} else {
		// The X plugin would listen on a fixed port, on every interface.
		args = append(args, "--loose-mysqlx=OFF")
		if strings.Contains(program.banner, "Ver 5.7.") {
			// This build looks for its files in the wrong places. Without its messages, it crashes when it denies a view.
			prefix := filepath.Dir(filepath.Dir(program.path))
			args = append(args, "--lc-messages-dir="+filepath.Join(prefix, "share", "mysql"), "--plugin-dir="+filepath.Join(prefix, "lib", "plugin"))
			args = append(args, "--log-bin=binlog", "--log-slave-updates") // stock from 8.0 on
		}
		if opts.GTID {
			args = append(args, "--gtid-mode=ON", "--enforce-gtid-consistency=ON")
		} else {
			// Stock on 8.0 and 8.4, but 9.6 has GTIDs on.
			args = append(args, "--gtid-mode=OFF", "--enforce-gtid-consistency=OFF")
		}
	}
	return append(args, opts.Args...)
}

func attachMySQL(ctx context.Context, target string) (*MySQL, error) {
	m := &MySQL{config: rootConfig(target)}
	m.ready = m.ping
	if strings.Contains(target, "/") {
		var err error
		if m.config, err = mysql.ParseDSN(target); err != nil {
			return nil, fmt.Errorf("%s: %w; write it as user:password@tcp(host:port)/", EnvMySQL, err)
		}
	}
	if err := m.attach(ctx, "MySQL", m.config.Addr, EnvMySQL); err != nil {
		return nil, err
	}
	return m, nil
}

// DSN is the go-sql-driver address of a database, as root. The name may be empty.
func (m *MySQL) DSN(db string) string {
	config := m.config.Clone()
	config.DBName = db
	return config.FormatDSN()
}

func rootConfig(addr string) *mysql.Config {
	config := mysql.NewConfig()
	config.User, config.Net, config.Addr = "root", "tcp", addr
	return config
}

func (m *MySQL) ping(ctx context.Context) error {
	config := m.config.Clone()
	config.Logger = &mysql.NopLogger{} // the returned error says the same
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return err
	}
	conn, err := connector.Connect(ctx)
	if err != nil {
		return err
	}
	return conn.Close()
}
