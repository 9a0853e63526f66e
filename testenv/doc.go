// Package testenv runs real MySQL, Kafka and search servers for tests, the demo and benchmarks.
//
// Pinned versions are installed into the user's cache folder on first use. Each server listens on
// loopback, keeps its data in a temporary folder and, on Linux, dies with the process that started it.
// The context given to a Start function bounds the start, not the server's life.
package testenv

// Environment variables that name servers which already run, for the Shared functions.
const (
	EnvMySQL  = "TIDEMARK_TEST_MYSQL"  // a go-sql-driver DSN, or host:port for root with no password
	EnvKafka  = "TIDEMARK_TEST_KAFKA"  // host:port
	EnvSearch = "TIDEMARK_TEST_SEARCH" // a URL
)

// Environment variables that choose what is started when the caller does not say.
const (
	EnvMySQLVersion = "TIDEMARK_TEST_MYSQL_VERSION"
	EnvGTID         = "TIDEMARK_TEST_GTID"
	EnvEngine       = "TIDEMARK_TEST_ENGINE"
)
