package tidemark

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/tidemark/tidemark/internal/model"
)

// Server is one of the servers of a pipeline.
type Server string

// The servers.
const (
	MySQL         Server = "MySQL"
	Elasticsearch Server = "Elasticsearch"
	Kafka         Server = "Kafka"
)

// patience is how long a server may be away before a task with an end gives up.
const patience = 10 * time.Second

// Reach returns an error for each of the servers that does not answer within
// ten seconds. It passes over Kafka when the pipeline has none, and refuses a topic that is another pipeline's.
func (p *Pipeline) Reach(ctx context.Context, servers ...Server) error {
	errs := make([]error, len(servers))
	var probes sync.WaitGroup
	for i, server := range servers {
		probes.Go(func() {
			err := insist(ctx, func(ctx context.Context) error { return p.probe(ctx, server) })
			if _, namesItsKey := errors.AsType[*model.ConfigError](err); err != nil && !namesItsKey {
				err = fmt.Errorf("cannot use %s%s: %w", server, p.place(server), err)
			}
			errs[i] = err
		})
	}
	probes.Wait()
	if err := errors.Join(errs...); err != nil || !slices.Contains(servers, Kafka) {
		return err
	}
	return p.refuseSharedTopic(ctx)
}

func (p *Pipeline) probe(ctx context.Context, server Server) error {
	switch server {
	case MySQL:
		return p.database.Ping(ctx)
	case Elasticsearch:
		_, _, err := p.cluster.Store.State().Load(ctx)
		return err
	case Kafka:
		if p.transport == nil {
			return nil
		}
		return p.transport.Ping(ctx)
	}
	return model.Misconfigured("", "%q is not one of a pipeline's servers", server)
}

func (p *Pipeline) place(server Server) string {
	switch c := p.config; {
	case server == MySQL && len(c.Servers) > 0:
		return " (mysql.servers)"
	case server == MySQL:
		return " at " + c.MySQL.Address + " (mysql.url)"
	case server == Kafka:
		return " (kafka.brokers)"
	case server == Elasticsearch && c.Elasticsearch.CloudID == "":
		return " at " + strings.Join(c.Elasticsearch.URLs, ", ") + " (elasticsearch.url)"
	}
	return ""
}

// insist repeats attempt for as long as patience lasts. Unlike retry.Do,
// it returns the server's own error when the time is up.
func insist(ctx context.Context, attempt func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var last error
	err := backoff.Retry(func() error {
		err := attempt(limited)
		if model.NeedsOperator(err) {
			return backoff.Permanent(err)
		}
		if limited.Err() == nil {
			last = err
		}
		return err
	}, backoff.WithContext(backoff.NewConstantBackOff(250*time.Millisecond), limited))
	switch {
	case err == nil, model.NeedsOperator(err):
		return err
	case ctx.Err() != nil:
		return errors.Join(last, ctx.Err())
	}
	return fmt.Errorf("gave up after %s: %w", patience, cmp.Or(last, errors.New("no answer")))
}
