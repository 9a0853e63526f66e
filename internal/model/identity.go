package model

import "slices"

// Databases is the record of what a pipeline follows. It is shared between copies: replace it, never change it.
type Databases struct {
	Followed []DatabaseID `json:"followed,omitempty"`
	// Removed names the servers that `apply` has taken out. A process whose file still has one leaves it out.
	Removed []string `json:"removed,omitempty"`
}

// Equal reports whether two records say the same.
func (d Databases) Equal(other Databases) bool {
	return slices.Equal(d.Followed, other.Followed) && slices.Equal(d.Removed, other.Removed)
}

// DatabaseID tells one database on one server from every other.
type DatabaseID struct {
	// Name is empty unless there are several servers.
	Name string `json:"name,omitempty"`
	// Address and Database are as the configuration gives them. Formats 1 and 2 have no Address, and may not show the Database.
	Address  string `json:"address,omitempty"`
	Database string `json:"database,omitempty"`
	// Server is the identity that positions carry, and Host what the server calls its host and port. Both are empty until it has answered.
	Server string `json:"server,omitempty"`
	Host   string `json:"host,omitempty"`
	// Cluster is the UUID that the nodes of a Galera cluster share.
	Cluster string `json:"cluster,omitempty"`
}

// Key is where the configuration gives the address.
func (d DatabaseID) Key() string {
	if d.Name == "" {
		return "mysql.url"
	}
	return "mysql.servers." + d.Name
}

func (d DatabaseID) String() string {
	text := "a database"
	if d.Database != "" {
		text = "database " + d.Database
	}
	if d.Address != "" {
		text += " at " + d.Address
	}
	switch {
	case d.Host != "":
		text += " (server " + d.Server + " on " + d.Host + ")"
	case d.Server != "":
		text += " (server " + d.Server + ")"
	}
	return text
}

// Identification is what answers at one configured address.
type Identification struct {
	DatabaseID
	// Err is why the server did not say who it is. Server is then empty.
	Err error
	// HasUUID is set if Server is unique. MariaDB has only a server_id, which most servers share.
	HasUUID bool
	// FoldsNames is whether names are compared without regard to case.
	FoldsNames bool
	// Holds says how much of a GTID set the server has. It is nil without GTIDs.
	Holds func(gtids string) Overlap
}

// Overlap is how much of a set of transactions a server has.
type Overlap int

// The overlaps.
const (
	NoOverlap Overlap = iota
	PartialOverlap
	FullOverlap
)
