package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/testenv"
	"github.com/tidemark/tidemark/testenv/internal/product"
	"github.com/tidemark/tidemark/testenv/internal/search"
)

// stage is all that the demo starts. The servers are always its own, so it can
// touch no data but its own.
type stage struct {
	mysql  *testenv.MySQL
	kafka  *testenv.Kafka
	search *testenv.Search
	ollama *testenv.Ollama // only for the semantic tour

	db       *sql.DB
	engine   search.Client
	cli      product.Command
	tidemark *product.Process
}

// open may fail partway; close then undoes what was done.
func (s *stage) open(ctx context.Context) (err error) {
	heading("Building Tidemark and starting MySQL, Kafka and the search engine (downloaded on first use)")
	if s.cli.Dir, err = os.MkdirTemp("", "tidemark-demo-"); err != nil {
		return err
	}
	group, starting := errgroup.WithContext(ctx)
	group.Go(func() (err error) { s.cli.Binary, err = product.Build(starting, s.cli.Dir); return err })
	group.Go(func() (err error) { s.mysql, err = testenv.StartMySQL(starting, testenv.MySQLOptions{}); return err })
	group.Go(func() (err error) { s.kafka, err = testenv.StartKafka(starting, testenv.KafkaOptions{}); return err })
	group.Go(func() (err error) { s.search, err = testenv.StartSearch(starting, testenv.SearchOptions{}); return err })
	if err := group.Wait(); err != nil {
		return err
	}
	s.engine = search.Client{URL: s.search.URL()}
	fmt.Printf("MySQL %s, Kafka %s, search %s\n", s.mysql.Addr(), s.kafka.Addr(), s.search.URL())

	if err := s.createDatabase(ctx); err != nil {
		return err
	}
	s.db, err = sql.Open("mysql", s.mysql.DSN("shop"))
	return err
}

func (s *stage) createDatabase(ctx context.Context) error {
	config, err := mysql.ParseDSN(s.mysql.DSN(""))
	if err != nil {
		return err
	}
	config.MultiStatements = true
	admin, err := sql.Open("mysql", config.FormatDSN())
	if err != nil {
		return err
	}
	_, err = admin.ExecContext(ctx, `CREATE DATABASE shop CHARACTER SET utf8mb4;
		CREATE USER search IDENTIFIED BY 'demo';
		GRANT SELECT ON shop.* TO search;
		GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO search`)
	return errors.Join(err, admin.Close())
}

func (s *stage) configPath() string { return filepath.Join(s.cli.Dir, "tidemark.yaml") }

func (s *stage) startTidemark(indexes string) (err error) {
	config := fmt.Sprintf(`name: shop
mysql:
  url: mysql://search:demo@%s/shop
elasticsearch:
  url: %s
kafka:
  brokers: [%s]
http:
  listen: off
%s`, s.mysql.Addr(), s.search.URL(), s.kafka.Addr(), indexes)
	if err := os.WriteFile(s.configPath(), []byte(config), 0o600); err != nil {
		return err
	}
	fmt.Printf("$ cat tidemark.yaml\n%s$ tidemark run &\n", config)
	// Its log and progress bar are part of the show.
	shown := s.cli
	shown.Stderr = os.Stderr
	s.tidemark, err = shown.Start("run")
	return err
}

func (s *stage) invite() {
	heading("Yours to play with; Ctrl-C cleans up")
	client := "mysql -h " + strings.Replace(s.mysql.Addr(), ":", " -P ", 1)
	change, find := "UPDATE brands SET name = 'Flying Carpets' WHERE id = 7", "products/_search?q=brand.name:carpets"
	if s.ollama != nil {
		change, find = "UPDATE goods SET title = 'Parasol' WHERE id = 1", "goods/_search?q=title:parasol"
	}
	fmt.Printf(`In another terminal, with any MySQL client:
  %s -u root shop -e "%[5]s"
  %[2]s -c %[3]s wait
  curl '%[4]s/%[6]s&pretty'
  %[2]s -c %[3]s status
`, client, s.cli.Binary, s.configPath(), s.search.URL(), change, find)
}

func (s *stage) close() error {
	var errs []error
	if s.tidemark != nil {
		ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
		defer cancel()
		errs = append(errs, s.tidemark.Stop(ctx))
	}
	if s.db != nil {
		errs = append(errs, s.db.Close())
	}
	if s.ollama != nil {
		errs = append(errs, s.ollama.Close())
	}
	if s.search != nil {
		errs = append(errs, s.search.Close())
	}
	if s.kafka != nil {
		errs = append(errs, s.kafka.Close())
	}
	if s.mysql != nil {
		errs = append(errs, s.mysql.Close())
	}
	return errors.Join(append(errs, os.RemoveAll(s.cli.Dir))...)
}
