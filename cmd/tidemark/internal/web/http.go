// Package web serves a running pipeline over HTTP: the probes, the API, the metrics and the status page.
package web

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/tidemark/tidemark"
	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/pipeline/config"
)

// Serve serves the endpoints until stop is called.
func Serve(p *tidemark.Pipeline, c *config.Config, version string, log *slog.Logger) (stop func(), err error) {
	listener, err := listen(c.HTTP, log)
	if listener == nil {
		return func() {}, err
	}
	e := &endpoints{
		node: currentNode{p}, wait: p.WaitFor,
		name: c.Name, version: version, kafka: c.Kafka != nil,
		token: c.HTTP.Token, stallAfter: c.Tuning.StallAfter, log: log,
	}
	if c.MySQL.Poll {
		e.idleLag = 2 * (c.MySQL.PollInterval + c.Tuning.Windows.Margin)
	}
	// Cancelling the requests lets each wait take its request back from the leader.
	requests, cancel := context.WithCancel(context.Background())
	server := &http.Server{
		Handler:           e.handler(),
		BaseContext:       func(net.Listener) context.Context { return requests },
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	stopSampling := async.Every(requests, sampleInterval, e.monitor.sample)
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error("HTTP is no longer served", "error", err)
		}
	}()
	return func() {
		cancel()
		stopSampling()
		grace, end := context.WithTimeout(context.Background(), 3*time.Second)
		defer end()
		if err := server.Shutdown(grace); err != nil {
			log.Warn("some HTTP requests were cut off", "error", errors.Join(err, server.Close()))
		}
	}, nil
}

// listen returns nil when nothing is to be served. The default address may be
// taken, since several processes often share a host.
func listen(c config.HTTP, log *slog.Logger) (net.Listener, error) {
	if c.Listen == "" {
		return nil, nil
	}
	listener, err := net.Listen("tcp", c.Listen)
	switch {
	case err != nil && c.Chosen:
		return nil, fmt.Errorf("http.listen: %w; choose another address, or off", err)
	case err != nil:
		log.Warn("going on without HTTP; set http.listen to another address, or to off", "error", err)
		return nil, nil
	}
	log.Info("serving HTTP", "address", listener.Addr().String())
	if address, ok := listener.Addr().(*net.TCPAddr); ok && !address.IP.IsLoopback() && c.Token == "" {
		log.Warn("anyone who can reach that address can read the pipeline's status; set http.token")
	}
	return listener, nil
}
