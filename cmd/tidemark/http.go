package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/tidemark/tidemark/pipeline/config"
)

// serveHTTP serves the endpoints until stop is called.
func (a *app) serveHTTP() (stop func(), err error) {
	listener, err := listen(a.config.HTTP, a.log)
	if listener == nil {
		return func() {}, err
	}
	e := &endpoints{
		node: a.pipeline.Node(), wait: a.pipeline.Wait,
		name: a.config.Name, kafka: a.config.Kafka != nil,
		token: a.config.HTTP.Token, stallAfter: a.config.Tuning.StallAfter, log: a.log,
	}
	if a.config.MySQL.Poll {
		e.idleLag = 2 * (a.config.MySQL.PollInterval + a.config.Tuning.Windows.Margin)
	}
	// Cancelling the requests lets each wait take its request back from the leader.
	requests, cancel := context.WithCancel(context.Background())
	server := &http.Server{
		Handler:           e.handler(),
		BaseContext:       func(net.Listener) context.Context { return requests },
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		ErrorLog:          slog.NewLogLogger(a.log.Handler(), slog.LevelWarn),
	}
	stopSampling := every(requests, sampleInterval, e.monitor.sample)
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			a.log.Error("HTTP is no longer served", "error", err)
		}
	}()
	return func() {
		cancel()
		stopSampling()
		grace, end := context.WithTimeout(context.Background(), 3*time.Second)
		defer end()
		if err := server.Shutdown(grace); err != nil {
			a.log.Warn("some HTTP requests were cut off", "error", errors.Join(err, server.Close()))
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
