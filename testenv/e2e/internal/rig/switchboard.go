package rig

import (
	"context"
	"io"
	"net"
	"sync"
)

// Switchboard is an address that can be moved to another server, like a virtual IP.
type Switchboard struct {
	listener net.Listener

	mu               sync.Mutex
	target           string
	clients, servers []net.Conn
}

func (r *Rig) NewSwitchboard(target string) *Switchboard {
	listener, err := new(net.ListenConfig).Listen(r.Ctx, "tcp", "127.0.0.1:0")
	r.Must(err)
	return r.ServeSwitchboard(listener, target)
}

func (r *Rig) ServeSwitchboard(listener net.Listener, target string) *Switchboard {
	s := &Switchboard{listener: listener, target: target}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return // it was closed
			}
			s.connect(r.Ctx, client)
		}
	}()
	r.AtEnd(func(context.Context) error {
		defer s.LeadTo("")
		return listener.Close()
	})
	return s
}

func (s *Switchboard) Addr() string { return s.listener.Addr().String() }

// connect passes any error on by hanging up, as a network does.
func (s *Switchboard) connect(ctx context.Context, client net.Conn) {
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

// Silence makes the open connections carry nothing more, without telling their clients.
func (s *Switchboard) Silence() {
	s.mu.Lock()
	defer s.mu.Unlock()
	hangUp(s.servers)
}

// LeadTo cuts the open connections, and sends new ones to target.
func (s *Switchboard) LeadTo(target string) {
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
