package testenv

import (
	"context"
	"errors"
	"io"
	"os"
	"sync"

	"golang.org/x/sync/errgroup"
)

var (
	sharedMySQL  shared[*MySQL]
	sharedKafka  shared[*Kafka]
	sharedSearch shared[*Search]
)

// SharedMySQL returns the server that TIDEMARK_TEST_MYSQL names, or else one started once for this
// process. Other tests use it too: do not stop it or change its global settings.
func SharedMySQL(ctx context.Context) (*MySQL, error) {
	return sharedMySQL.get(ctx, func() (*MySQL, error) {
		if target := os.Getenv(EnvMySQL); target != "" {
			return attachMySQL(ctx, target)
		}
		opts, err := DefaultMySQLOptions()
		if err != nil {
			return nil, err
		}
		return StartMySQL(ctx, opts)
	})
}

// SharedKafka returns the broker that TIDEMARK_TEST_KAFKA names, or else one started once for this process.
func SharedKafka(ctx context.Context) (*Kafka, error) {
	return sharedKafka.get(ctx, func() (*Kafka, error) {
		if target := os.Getenv(EnvKafka); target != "" {
			return attachKafka(ctx, target)
		}
		return StartKafka(ctx, KafkaOptions{})
	})
}

// SharedSearch returns the cluster that TIDEMARK_TEST_SEARCH names, or else one started once for this process.
func SharedSearch(ctx context.Context) (*Search, error) {
	return sharedSearch.get(ctx, func() (*Search, error) {
		if target := os.Getenv(EnvSearch); target != "" {
			return attachSearch(ctx, target)
		}
		return StartSearch(ctx, SearchOptions{})
	})
}

// CloseShared closes the shared servers that this process started. Call it at the end of TestMain.
func CloseShared() error {
	return errors.Join(sharedMySQL.close(), sharedKafka.close(), sharedSearch.close())
}

// SharedEnv brings up all three shared servers at once and returns the NAME=value pairs that point
// another process at them. Call CloseShared afterwards, even if it fails.
func SharedEnv(ctx context.Context) ([]string, error) {
	var (
		mysql  *MySQL
		kafka  *Kafka
		search *Search
	)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) { mysql, err = SharedMySQL(ctx); return err })
	group.Go(func() (err error) { kafka, err = SharedKafka(ctx); return err })
	group.Go(func() (err error) { search, err = SharedSearch(ctx); return err })
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return []string{EnvMySQL + "=" + mysql.DSN(""), EnvKafka + "=" + kafka.Addr(), EnvSearch + "=" + search.URL()}, nil
}

// Install fills the cache with the servers that the environment chooses, and starts none.
func Install(ctx context.Context) error {
	engine, err := findEngine("")
	if err != nil {
		return err
	}
	program, err := findMySQL(ctx, "")
	if err != nil {
		return err
	}
	if _, err := program.template(ctx, nil); err != nil {
		return err
	}
	if _, _, err := installKafka(ctx); err != nil {
		return err
	}
	if _, _, err := installOllama(ctx); err != nil {
		return err
	}
	_, _, err = engine.install(ctx)
	return err
}

// shared opens a server once. It remembers a failure too, so that a server which cannot start
// costs one wait and not one a test.
type shared[S io.Closer] struct {
	mu     sync.Mutex
	tried  bool
	server S
	err    error
}

func (s *shared[S]) get(ctx context.Context, open func() (S, error)) (S, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.tried {
		s.server, s.err = open()
		// One caller giving up says nothing about the server.
		s.tried = s.err == nil || ctx.Err() == nil
	}
	return s.server, s.err
}

func (s *shared[S]) close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	opened := s.tried && s.err == nil
	s.tried = false
	if !opened {
		return nil
	}
	return s.server.Close()
}
