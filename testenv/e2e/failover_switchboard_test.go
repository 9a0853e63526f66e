package e2e

import (
	"context"
	"io"
	"net"
	"sync"
)

// switchboard is an address that can be moved to another server, like a virtual IP.
type switchboard struct {
	listener net.Listener

	mu               sync.Mutex
	target           string
	clients, servers []net.Conn
}

func (r *rig) newSwitchboard(target string) *switchboard {
	listener, err := new(net.ListenConfig).Listen(r.ctx, "tcp", "127.0.0.1:0")
	r.must(err)
	return r.serveSwitchboard(listener, target)
}

func (r *rig) serveSwitchboard(listener net.Listener, target string) *switchboard {
	s := &switchboard{listener: listener, target: target}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return // it was closed
			}
			s.connect(r.ctx, client)
		}
	}()
	r.atEnd(func(context.Context) error {
		defer s.leadTo("")
		return listener.Close()
	})
	return s
}

func (s *switchboard) addr() string { return s.listener.Addr().String() }

// connect passes any error on by hanging up, as a network does.
func (s *switchboard) connect(ctx context.Context, client net.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	server, err := new(net.Dialer).DialContext(ctx, "tcp", s.target)
	if err != nil {
		_ = client.Close()
		return
	}
	s.clients, s.servers = append(s.clients, client), append(s.servers, server)
	relay := func(to, from net.Conn) {
		// An error means that one end was closed here, and then the other is not told.
		if _, err := io.Copy(to, from); err == nil {
			_ = to.Close()
		}
	}
	go relay(server, client)
	go relay(client, server)
}

// silence makes the open connections carry nothing more, without telling their clients.
func (s *switchboard) silence() {
	s.mu.Lock()
	defer s.mu.Unlock()
	hangUp(s.servers)
}

// leadTo cuts the open connections, and sends new ones to target.
func (s *switchboard) leadTo(target string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	hangUp(s.clients)
	hangUp(s.servers)
	s.target, s.clients, s.servers = target, nil, nil
}

func hangUp(connections []net.Conn) {
	for _, c := range connections {
		_ = c.Close() // many are closed already
	}
}
