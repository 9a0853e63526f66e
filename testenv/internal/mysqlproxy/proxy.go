// Package mysqlproxy stands between the product and a real MySQL server. It records
// every query, and holds, cuts or fails those that a test picks. It reads only the
// plain protocol, so it hides the server's offer of TLS.
package mysqlproxy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"regexp"
	"sync"
	"syscall"
)

// Proxy is a TCP proxy on a loopback port.
type Proxy struct {
	target   string
	listener net.Listener
	stop     context.CancelFunc
	running  sync.WaitGroup

	mu      sync.Mutex
	rules   []armedRule
	queries []string
	errs    []error
}

// Start proxies the server at target, a host and port.
func Start(target string) (*Proxy, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("start MySQL proxy: %w", err)
	}
	ctx, stop := context.WithCancel(context.Background())
	p := &Proxy{target: target, listener: listener, stop: stop}
	p.running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				p.note(err)
				return
			}
			p.running.Go(func() { p.note(p.serve(ctx, client)) })
		}
	})
	return p, nil
}

// Addr is what the product is given in place of the server's own.
func (p *Proxy) Addr() string { return p.listener.Addr().String() }

// Queries returns the queries received so far that match, in order.
func (p *Proxy) Queries(match *regexp.Regexp) []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	var found []string
	for _, query := range p.queries {
		if match.MatchString(query) {
			found = append(found, query)
		}
	}
	return found
}

// Close cuts every connection and reports any fault of the proxy's own.
func (p *Proxy) Close() error {
	err := p.listener.Close()
	p.stop()
	p.running.Wait()
	return errors.Join(append(p.errs, err)...)
}

// note keeps an error unless it is one side going away, which tests bring about
// on purpose and which the proxy passes on by closing the other side.
func (p *Proxy) note(err error) {
	if err == nil {
		return
	}
	for _, hangUp := range []error{
		errCut, io.EOF, io.ErrUnexpectedEOF, net.ErrClosed, context.Canceled,
		syscall.ECONNRESET, syscall.ECONNREFUSED, syscall.EPIPE,
	} {
		if errors.Is(err, hangUp) {
			return
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.errs = append(p.errs, fmt.Errorf("MySQL proxy: %w", err))
}
