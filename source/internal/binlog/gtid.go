package binlog

import (
	"fmt"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/tidemark/tidemark/source/internal/conn"
)

// GTID names a transaction on every server. The zero value is anonymous.
type GTID struct {
	mysql   *replication.GTIDEvent
	mariaDB *mysql.MariadbGTID
}

// Anonymous reports whether the transaction has no GTID.
func (g GTID) Anonymous() bool { return g.mariaDB == nil && (g.mysql == nil || g.mysql.GNO == 0) }

// GTIDSet is a set of transactions, in the server's own dialect.
type GTIDSet struct{ set mysql.GTIDSet }

// ParseGTIDs reads a set as the server prints it.
func ParseGTIDs(server *conn.Server, text string) (*GTIDSet, error) {
	set, err := mysql.ParseGTIDSet(flavor(server), strings.Join(strings.Fields(text), ""))
	if err != nil {
		return nil, fmt.Errorf("reading the GTID set %q: %w", text, err)
	}
	return &GTIDSet{set}, nil
}

// Add puts a transaction that is not anonymous in the set.
func (s *GTIDSet) Add(g GTID) {
	switch set := s.set.(type) {
	case *mysql.MysqlGTIDSet:
		set.AddGTIDWithTag([16]byte(g.mysql.SID), g.mysql.Tag, g.mysql.GNO)
	case *mysql.MariadbGTIDSet:
		set.Sets[g.mariaDB.DomainID] = g.mariaDB.Clone()
	}
}

// Merge adds the transactions of a printed set.
func (s *GTIDSet) Merge(text string) error {
	if text == "" {
		return nil
	}
	return s.set.Update(text)
}

// With returns a copy of the set that also holds g.
func (s *GTIDSet) With(g GTID) *GTIDSet {
	copied := &GTIDSet{s.set.Clone()}
	copied.Add(g)
	return copied
}

// Contains reports whether every transaction of other is in the set.
func (s *GTIDSet) Contains(other *GTIDSet) bool { return s.set.Contain(other.set) }

func (s *GTIDSet) String() string { return s.set.String() }
