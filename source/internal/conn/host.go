package conn

import "strings"

// Host is the host name and the port that the server knows itself by, whatever address leads to it.
func (s *Server) Host() string {
	_, host, _ := strings.Cut(s.fingerprint, " ")
	return host
}
