package model

// TableStatuses is what MySQL said of the followed tables when it was last asked, carried forward by
// what the binlog has shown since. Times are Unix seconds on the server's clock, and zero for never.
type TableStatuses struct {
	// Read is when the server was asked, and Started when it had last started.
	Read    int64 `json:"read"`
	Started int64 `json:"started"`
	// DDLCounts are what the server's counts would be if all those statements were logged.
	DDLCounts
	// Tables is by quoted name. It is left out where there are too many to store with each checkpoint.
	Tables map[string]TableStatus `json:"tables,omitempty"`
	// Others stands for each table that has no entry.
	Others TableStatus `json:"others,omitzero"`
}

// DDLCounts are numbers of TRUNCATE, ALTER TABLE, DROP TABLE and RENAME TABLE statements.
type DDLCounts struct {
	Truncates int64 `json:"truncates,omitempty"`
	Alters    int64 `json:"alters,omitempty"`
	Drops     int64 `json:"drops,omitempty"`
	Renames   int64 `json:"renames,omitempty"`
}

// TableStatus is one table's part of TableStatuses.
type TableStatus struct {
	// Created, Updated, Rows and NextID are from information_schema. If Created is zero, none is known.
	Created int64 `json:"created,omitempty"`
	Updated int64 `json:"updated,omitempty"`
	Rows    int64 `json:"rows,omitempty"`
	NextID  int64 `json:"next_id,omitempty"`
	// Partitions is a hash of each partition's Updated and Rows.
	Partitions uint32 `json:"partitions,omitempty"`
	// Defined takes the place of Created after logged DDL. The table was created no later than that.
	Defined int64 `json:"defined,omitempty"`
	// Altered is set from logged DDL that kept the table's rows until the next check. It has erased the signs of an earlier restore.
	Altered bool `json:"altered,omitempty"`
	// Written is when the last logged change to its rows was committed.
	Written int64 `json:"written,omitempty"`
	// Indirect is when the first logged write began that names another table, and may have reached this one.
	Indirect int64 `json:"indirect,omitempty"`
	// Restored is when the table was last found to be replaced or refilled with the binlog off.
	Restored int64 `json:"restored,omitempty"`
}
