package cause

// Code names a kind of cause. Alerts and scripts rely on the names, so none ever changes.
type Code string

// The codes. docs/operations.md describes them.
const (
	ClusterUnreachable Code = "cluster_unreachable"
	StateUnreadable    Code = "state_unreadable"
	MySQLUnreachable   Code = "mysql_unreachable"
	MySQLLoginRefused  Code = "mysql_login_refused"
	MySQLUnusable      Code = "mysql_unusable"
	NoLeader           Code = "no_leader"
	KafkaUnreachable   Code = "kafka_unreachable"
	PartitionStuck     Code = "kafka_partition_stuck"
	ReplicationStopped Code = "replication_stopped"
	Stalled            Code = "stalled"
	IndexBlocked       Code = "index_blocked"
	IndexPaused        Code = "index_paused"
	IndexSuspended     Code = "index_suspended"
	IndexAbandoned     Code = "index_abandoned"
	MassDelete         Code = "mass_delete"
	ServerDown         Code = "server_down"
	ShardUnreadable    Code = "shard_unreadable"
	AliasTaken         Code = "alias_taken"
	JobStalled         Code = "job_stalled"
	RebuildFailed      Code = "rebuild_failed"
	MappingOutgrown    Code = "mapping_outgrown"
	FailedDocuments    Code = "failed_documents"
	EmbeddingsStalled  Code = "embeddings_stalled"
	Drift              Code = "drift"
	DriftRepaired      Code = "drift_repaired"
	JobPaused          Code = "job_paused"
	CostlyChanges      Code = "costly_changes"
	FirstLoad          Code = "first_load"
	CatchingUp         Code = "catching_up"
	EmbeddingsPending  Code = "embeddings_pending"
	Lagging            Code = "lagging"
	FileOutdated       Code = "file_outdated"
	RebuildDue         Code = "rebuild_due"
	IndexUnlisted      Code = "index_unlisted"
	EntriesChanged     Code = "entries_changed"
	EntriesUnknown     Code = "entries_unknown"
)

// Kinds has what all causes of one code share, the worst first.
var Kinds = []Cause{
	{Code: ClusterUnreachable, Severity: Critical, Part: Cluster, Summary: "The search cluster is unreachable"},
	{Code: StateUnreadable, Severity: Critical, Part: Cluster, Summary: "The stored state cannot be read"},
	{Code: MySQLUnreachable, Severity: Critical, Part: MySQL, Summary: "MySQL is unreachable"},
	{Code: MySQLLoginRefused, Severity: Critical, Part: MySQL, Summary: "MySQL refuses the login"},
	{Code: MySQLUnusable, Severity: Critical, Part: MySQL, Summary: "MySQL answers, but cannot be used"},
	{Code: NoLeader, Severity: Critical, Part: Capture, Summary: "No process is following MySQL"},
	{Code: KafkaUnreachable, Severity: Critical, Part: Kafka, Summary: "Kafka is unreachable"},
	{Code: PartitionStuck, Severity: Critical, Part: Kafka, Summary: "A Kafka partition is stuck"},
	{Code: ReplicationStopped, Severity: Critical, Part: MySQL, Summary: "MySQL's replication has stopped"},
	{Code: Stalled, Severity: Critical, Part: Capture, Summary: "Work has stalled"},
	{Code: IndexBlocked, Severity: Critical, Part: Cluster, Summary: "An index takes no writes"},
	{Code: IndexPaused, Severity: Critical, Part: Cluster, Summary: "An index is paused after too many failures"},
	{Code: IndexSuspended, Severity: Critical, Part: Cluster, Summary: "An index is suspended"},
	{Code: IndexAbandoned, Severity: Critical, Part: Cluster, Summary: "An index may lack changes"},
	{Code: MassDelete, Severity: Critical, Part: Cluster, Summary: "A mass delete waits for approval"},
	{Code: ServerDown, Severity: Critical, Part: MySQL, Summary: "A MySQL server is down"},
	{Code: ShardUnreadable, Severity: Critical, Part: MySQL, Summary: "A shard cannot be read"},
	{Code: AliasTaken, Severity: Warning, Part: Cluster, Summary: "Another index has taken the alias"},
	{Code: JobStalled, Severity: Warning, Part: Capture, Summary: "A job cannot advance"},
	{Code: RebuildFailed, Severity: Warning, Part: Cluster, Summary: "A rebuild has failed"},
	{Code: MappingOutgrown, Severity: Warning, Part: Cluster, Summary: "A mapping cannot hold its values"},
	{Code: FailedDocuments, Severity: Warning, Part: Cluster, Summary: "Some documents could not be written"},
	{Code: EmbeddingsStalled, Severity: Warning, Part: Capture, Summary: "The embedding model gives no vectors"},
	{Code: Drift, Severity: Warning, Part: Cluster, Summary: "An index differs from MySQL"},
	{Code: DriftRepaired, Severity: Warning, Part: Cluster, Summary: "The audit has repaired wrong documents"},
	{Code: JobPaused, Severity: Warning, Part: Capture, Summary: "A job is paused"},
	{Code: CostlyChanges, Severity: Warning, Part: MySQL, Summary: "Costly changes keep an index behind"},
	{Code: FirstLoad, Severity: Pending, Part: Cluster, Summary: "The first load is not done"},
	{Code: CatchingUp, Severity: Pending, Part: Cluster, Summary: "An index is catching up"},
	{Code: EmbeddingsPending, Severity: Pending, Part: Capture, Summary: "Documents wait for their vectors"},
	{Code: Lagging, Severity: Pending, Part: Cluster, Summary: "Changes arrive late"},
	{Code: FileOutdated, Severity: Notice, Part: Capture, Summary: "This process has an older file"},
	{Code: RebuildDue, Severity: Notice, Part: Cluster, Summary: "A rebuild is due"},
	{Code: IndexUnlisted, Severity: Notice, Part: Cluster, Summary: "An index has left the configuration"},
	{Code: EntriesChanged, Severity: Notice, Part: MySQL, Summary: "The entries of a for_each have changed"},
	{Code: EntriesUnknown, Severity: Notice, Part: MySQL, Summary: "The entries of a for_each cannot be read"},
}
