// Package loginproxy puts the logins of managed services in front of real servers that ask for none.
package loginproxy

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
)

// Proxy listens on a loopback port. It closes a connection on any error, and keeps the errors for a failing test to show.
type Proxy struct {
	listener net.Listener
	running  sync.WaitGroup

	mu   sync.Mutex
	ctx  context.Context
	cut  context.CancelFunc
	errs []error
}

func start(target string, serve func(p *Proxy, client, server net.Conn) error) (*Proxy, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("start the login proxy: %w", err)
	}
	p := &Proxy{listener: listener}
	p.ctx, p.cut = context.WithCancel(context.Background())
	p.running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.mu.Lock()
			ctx, done := context.WithCancel(p.ctx)
			p.mu.Unlock()
			context.AfterFunc(ctx, func() { p.note(client.Close()) })
			p.running.Go(func() {
				defer done()
				server, err := new(net.Dialer).DialContext(ctx, "tcp", target)
				if err == nil {
					context.AfterFunc(ctx, func() { p.note(server.Close()) })
					err = serve(p, client, server)
				}
				p.note(err)
			})
		}
	})
	return p, nil
}

// Addr is what the product is given in place of the server's own.
func (p *Proxy) Addr() string { return p.listener.Addr().String() }

// Cut closes the connections that are open.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cut()
	p.ctx, p.cut = context.WithCancel(context.Background())
}

// Close stops the proxy.
func (p *Proxy) Close() error {
	err := p.listener.Close()
	p.mu.Lock()
	p.cut()
	p.mu.Unlock()
	p.running.Wait()
	return err
}

// Errors returns why connections were refused or have ended.
func (p *Proxy) Errors() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return errors.Join(p.errs...)
}

func (p *Proxy) note(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err != nil && !errors.Is(err, net.ErrClosed) {
		p.errs = append(p.errs, err)
	}
}

// relay returns when either direction has ended.
func relay(requests, replies func() error) error {
	ended := make(chan error, 2)
	go func() { ended <- requests() }()
	go func() { ended <- replies() }()
	return <-ended
}
