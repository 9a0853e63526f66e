//go:build deploy

package deploy

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	_ "github.com/go-sql-driver/mysql"
	"github.com/segmentio/kafka-go"

	"github.com/tidemark/tidemark/testenv"
	"github.com/tidemark/tidemark/testenv/internal/oracle"
	"github.com/tidemark/tidemark/testenv/internal/product"
	"github.com/tidemark/tidemark/testenv/internal/search"
)

// shop stands in for the servers that the files in deploy/ name.
type shop struct {
	*testing.T
	ctx context.Context
	// id names the pipeline and its index on the shared servers.
	id            string
	db            *sql.DB
	engine        search.Client
	mysql, broker string
}

// newShop gives Compose's seed a MySQL of its own, so that it runs unchanged.
func newShop(t *testing.T) *shop {
	// Not t.Context, which ends before the clean-ups.
	ctx, cancel := context.WithTimeout(context.Background(), 6*time.Minute)
	t.Cleanup(cancel)
	mysql, err := testenv.StartMySQL(ctx, testenv.MySQLOptions{})
	must(t, err)
	t.Cleanup(func() { must(t, mysql.Close()) })
	db, err := sql.Open("mysql", mysql.DSN("")+"?multiStatements=true")
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	engine, err := testenv.SharedSearch(ctx)
	must(t, err)
	broker, err := testenv.SharedKafka(ctx)
	must(t, err)

	s := &shop{t, ctx, "deploy" + strings.ToLower(rand.Text()[:10]), db, search.Client{URL: engine.URL()}, mysql.Addr(), broker.Addr()}
	t.Cleanup(func() {
		must(t, s.engine.DeleteIndexes(ctx, "*"+s.id+"*"))
		client := kafka.Client{Addr: kafka.TCP(s.broker)}
		_, err := client.DeleteTopics(ctx, &kafka.DeleteTopicsRequest{Topics: []string{"tidemark-" + s.id}})
		must(t, err)
	})
	s.exec(read(t, deployed("compose/seed.sql")))
	return s
}

func (s *shop) exec(statements string) {
	s.Helper()
	_, err := s.db.ExecContext(s.ctx, statements)
	must(s.T, err)
}

// instance is the binary with a configuration, in a folder outside the checkout.
type instance struct {
	product.Command
	addr string
}

// install changes only the addresses and names of a shipped configuration.
func (s *shop) install(binary product.Binary, config string, env ...string) instance {
	s.Helper()
	i := instance{product.Command{Binary: binary, Dir: s.TempDir(), Env: env}, freeAddr(s.T)}
	write(s.T, i.Dir, "tidemark.yaml", edit(s.T, config,
		"name: shop", "name: "+s.id,
		"\n  products:", "\n  "+s.id+":",
		"mysql:3306", s.mysql,
		"http://elasticsearch:9200", s.engine.URL,
		"kafka:9092", s.broker,
		"0.0.0.0:7878", i.addr))
	return i
}

func (s *shop) succeed(i instance, args ...string) string {
	s.Helper()
	result, err := i.Succeed(s.ctx, args...)
	must(s.T, err)
	return result.Stdout
}

// start returns once the process answers. At the test's end it must exit with 0 on SIGTERM.
func (s *shop) start(i instance, args ...string) *product.Process {
	s.Helper()
	process, err := i.Start(args...)
	must(s.T, err)
	s.Cleanup(func() {
		select {
		case <-process.Exited():
			if result, err := process.Wait(s.ctx); err != nil || result.ExitCode != 0 {
				s.Errorf("%s: exit status %d, %v", process, result.ExitCode, err)
			}
		default:
			if err := process.Stop(s.ctx); err != nil {
				s.Error(err)
			}
		}
		if s.Failed() {
			s.Logf("%s:\n%s", process, process.Log())
		}
	})
	until(s.T, func() error { return s.answers(i, "/healthz", "", http.StatusOK, http.StatusServiceUnavailable) })
	return process
}

func (s *shop) answers(i instance, path, token string, statuses ...int) error {
	request, err := http.NewRequestWithContext(s.ctx, http.MethodGet, "http://"+i.addr+path, nil)
	if err != nil {
		return err
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if !slices.Contains(statuses, response.StatusCode) {
		return fmt.Errorf("GET %s: %s, want %v", path, response.Status, statuses)
	}
	return nil
}

// equal waits for the pipeline, then compares the index with a SELECT of ids and documents.
func (s *shop) equal(i instance, query string, rows int) {
	s.Helper()
	s.succeed(i, "wait", "--timeout", "2m")
	report, err := oracle.Compare(s.ctx, s.db, query, s.engine, s.id)
	must(s.T, err)
	must(s.T, report.Err())
	if report.Rows != rows {
		s.Fatalf("the index has %d documents, want %d", report.Rows, rows)
	}
}
