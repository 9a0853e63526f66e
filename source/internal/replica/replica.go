// Package replica asks a server how its own replication is going.
package replica

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tidemark/tidemark/internal/replication"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/watermark"
)

const (
	// A replica that has just reconnected reports no delay until its backlog begins to arrive.
	resumeTime = time.Second
	// askAgainAfter spares the server's log a refusal every second.
	askAgainAfter = time.Minute
)

var uuid = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

// Monitor watches one server.
type Monitor struct {
	server *conn.Server

	mu sync.Mutex
	// resumed holds when each channel that had stopped was first seen running, or zero.
	resumed map[string]time.Time
	denied  time.Time
	// complete is a time before which a member has every commit of its group.
	complete time.Time
}

// NewMonitor returns a Monitor that has asked nothing yet.
func NewMonitor(server *conn.Server) *Monitor {
	return &Monitor{server: server, resumed: map[string]time.Time{}, complete: time.Now()}
}

// Privilege is what it takes to see a server's replication.
func Privilege(server *conn.Server) string {
	if server.MariaDB {
		return "SLAVE MONITOR"
	}
	return "REPLICATION CLIENT"
}

// Replication implements replication.Reporter.
func (m *Monitor) Replication(ctx context.Context) (replication.Channels, error) {
	membership, err := m.Membership(ctx)
	if err != nil {
		return nil, err
	}
	channels, err := m.sources(ctx)
	return append(membership, channels...), err
}

func (m *Monitor) sources(ctx context.Context) (replication.Channels, error) {
	m.mu.Lock()
	denied := m.denied
	m.mu.Unlock()
	if time.Since(denied) < askAgainAfter {
		return m.inferred(ctx)
	}
	channels, err := Channels(ctx, m.server)
	if conn.Denied(err) { // the check at the start warns of it
		m.mu.Lock()
		m.denied = time.Now()
		m.mu.Unlock()
		return m.inferred(ctx)
	}
	m.markResuming(channels)
	return channels, err
}

// inferred finds a stopped MariaDB replica by what any user can see: it has
// replicated, does not now, and has not been opened for writes.
func (m *Monitor) inferred(ctx context.Context) (replication.Channels, error) {
	if !m.server.MariaDB {
		return nil, nil
	}
	row, err := m.server.Row(ctx, "SELECT CONCAT(@@read_only) NOT IN ('0', 'OFF') AND @@gtid_slave_pos <> ''")
	if err != nil || row[0] != "1" {
		return nil, err
	}
	if row, err = m.server.Row(ctx, "SHOW GLOBAL STATUS LIKE 'Slaves_running'"); err != nil || row[1] != "0" {
		return nil, err
	}
	return replication.Channels{{
		Name: "the MySQL replica " + m.server.Address,
		Stopped: "is read-only and has stopped applying changes; run START REPLICA there, " +
			"or if it is no longer a replica, turn read_only off or GRANT " + Privilege(m.server),
	}}, nil
}

func (m *Monitor) markResuming(channels replication.Channels) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for i, c := range channels {
		resumed, hadStopped := m.resumed[c.Name]
		switch {
		case c.Stopped != "":
			m.resumed[c.Name] = time.Time{}
		case hadStopped && resumed.IsZero():
			m.resumed[c.Name], channels[i].Resuming = time.Now(), true
		case hadStopped:
			channels[i].Resuming = time.Since(resumed) < resumeTime
		}
	}
}

// Received returns the GTIDs in the relay logs of a MySQL replica, or "" if there are none or they cannot be seen.
// known are the identity and the GTID sets of the server that it replaces. A channel that names
// none of their UUIDs is left out: that server had nothing from it, so neither has the index.
func Received(ctx context.Context, server *conn.Server, known ...string) (string, error) {
	records, err := server.ReplicaStatus(ctx)
	if conn.Denied(err) { // the check at the start warns of it
		return "", nil
	}
	var sets []string
	for _, record := range records {
		s := newStatus(record)
		set := s["Retrieved_Gtid_Set"]
		related := slices.ContainsFunc(uuid.FindAllString(s["Source_UUID"]+","+set, -1), func(id string) bool {
			return strings.Contains(strings.Join(known, ","), id)
		})
		if set != "" && related {
			sets = append(sets, set)
		}
	}
	return strings.Join(sets, ","), err
}

// Channels reads the server's channels as they are now.
func Channels(ctx context.Context, server *conn.Server) (channels replication.Channels, _ error) {
	records, err := server.ReplicaStatus(ctx)
	if err != nil {
		return nil, err
	}
	for _, record := range records {
		s := newStatus(record)
		// Group Replication keeps channels of its own, which Membership speaks for.
		if strings.HasPrefix(s["Channel_Name"], "group_replication_") {
			continue
		}
		channel, err := s.channel(server)
		if err != nil {
			return nil, fmt.Errorf("reading the replica's status: %w", err)
		}
		channels = append(channels, channel)
	}
	return channels, nil
}

// status is one channel's row, under the column names of MySQL 8.4.
type status map[string]string

var newNames = strings.NewReplacer("Master", "Source", "Slave", "Replica", "Connection_name", "Channel_Name")

func newStatus(record map[string]string) status {
	s := status{}
	for name, value := range record {
		s[newNames.Replace(name)] = value
	}
	return s
}

func (s status) channel(server *conn.Server) (replication.Channel, error) {
	received, receivedErr := strconv.ParseUint(s["Read_Source_Log_Pos"], 10, 64)
	applied, appliedErr := strconv.ParseUint(s["Exec_Source_Log_Pos"], 10, 64)
	behind, behindErr := strconv.ParseInt(cmp.Or(s["Seconds_Behind_Source"], "0"), 10, 64)
	source := "source " + net.JoinHostPort(s["Source_Host"], s["Source_Port"])
	if name := s["Channel_Name"]; name != "" {
		source += fmt.Sprintf(", channel %q", name)
	}
	c := replication.Channel{
		Name:     fmt.Sprintf("the MySQL replica %s (%s)", server.Address, source),
		Stopped:  s.stopped(),
		Received: watermark.Coordinates{File: s["Source_Log_File"], Offset: received},
		Applied:  watermark.Coordinates{File: s["Relay_Source_Log_File"], Offset: applied},
		Behind:   time.Duration(behind) * time.Second,
	}
	return c, errors.Join(receivedErr, appliedErr, behindErr)
}

// stopped gives an error's number only, since its text may quote a row.
func (s status) stopped() string {
	var why, number string
	fix := "run START REPLICA there"
	switch {
	case s["Replica_SQL_Running"] != "Yes":
		why, number = "has stopped applying changes", s["Last_SQL_Errno"]
	case s["Replica_IO_Running"] == "No":
		why, number = "has stopped receiving changes", s["Last_IO_Errno"]
	case s["Replica_IO_Running"] != "Yes":
		why, number, fix = "is not connected to its source", s["Last_IO_Errno"], "see SHOW REPLICA STATUS there"
	default:
		return ""
	}
	if number != "0" {
		why += " (error " + number + ")"
	}
	return why + "; " + fix + ", or if it has been promoted, run STOP REPLICA and RESET REPLICA ALL"
}
