package testenv

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
)

// Ports come from below the ephemeral range, so that no outgoing connection takes one while its
// server is down.
const lowestPort, portCount = 20000, 12000

// reservedPort is a loopback TCP port that no other user of this package will pick, in any process.
// The reservation is the UDP port of the same number, which the kernel frees if we die.
type reservedPort struct {
	number int
	hold   net.PacketConn
}

func reservePort() (reservedPort, error) {
	var err error
	for range 200 {
		port := reservedPort{number: lowestPort + rand.IntN(portCount)}
		if port.hold, err = net.ListenPacket("udp4", port.addr()); err != nil {
			continue
		}
		var listener net.Listener
		if listener, err = net.Listen("tcp4", port.addr()); err == nil {
			return port, listener.Close()
		}
		err = errors.Join(err, port.release())
	}
	return reservedPort{}, fmt.Errorf("no free loopback port in %d-%d: %w", lowestPort, lowestPort+portCount-1, err)
}

func (p reservedPort) String() string { return strconv.Itoa(p.number) }
func (p reservedPort) addr() string   { return net.JoinHostPort("127.0.0.1", p.String()) }
func (p reservedPort) release() error { return p.hold.Close() }
