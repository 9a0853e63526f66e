// Package config reads tidemark.yaml. It accepts the forms in which people
// write such a file, and reports every mistake as a [model.ConfigError]
// that gives the line and shows no secret.
package config

import (
	"crypto/tls"
	"errors"
	"io/fs"
	"log/slog"
	"path/filepath"
	"time"

	"github.com/tidemark/tidemark/internal/login"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/textfile"
	"github.com/tidemark/tidemark/internal/variables"
)

// Config is a checked configuration with its defaults filled in.
type Config struct {
	Name string
	// MySQL is the database. With Servers, it is the first of them by name.
	MySQL MySQL
	// Servers are the databases by name, where mysql.servers gives several. Only their
	// addresses, logins, zones and numbers of connections differ from MySQL's.
	Servers       map[string]MySQL
	Elasticsearch Elasticsearch
	// Kafka is nil when events stay in the process.
	Kafka   *Kafka
	HTTP    HTTP
	Log     Log
	Tuning  model.Tuning
	Indexes map[string]model.Definition
	// Unexpanded are the definitions that depend on a select of for_each, with its placeholders still in them. See Expand.
	Unexpanded map[string]model.Definition
	// Embedders are the servers of the indexes' embeddings, by name.
	Embedders map[string]Embedder
	// Variables has the values of the variables in the indexes' SQL, which only refers to them.
	Variables *variables.Values
	// Notices name what was written but has no effect.
	Notices []string

	// written is the key indexes, kept for Expand if selects is set.
	written *value
	selects bool
}

// MySQL says where the database is and how to read it.
type MySQL struct {
	// Network is "tcp" or "unix".
	Network, Address string
	Username         string
	Password         Secret
	Database         string
	TLS              *tls.Config
	TLSKeys          TLSKeys
	// TLSOff is set if the user has turned TLS off. See PreferredTLS.
	TLSOff bool
	// Files are those that Password and TLS were read from. New connections follow their changes.
	Files login.Files
	// AWS is set if IAM tokens take the place of Password.
	AWS *AWS
	// TimeZone is the zone of DATETIME columns; nil means the server's.
	TimeZone *time.Location
	// SessionVariables are those that the URL sets and that change what SQL means.
	SessionVariables map[string]string

	Poll                            bool
	PollInterval, ReconcileInterval time.Duration
	MaxConnections                  int
	MaxQueryTime                    time.Duration
	MaxThreadsRunning               int
	MaxDocumentBytes                int
	MaxArrayLength                  int
}

// Elasticsearch says where the cluster is. Its URLs hold no credentials.
type Elasticsearch struct {
	URLs             []string
	CloudID          string
	Username         string
	Password, APIKey Secret
	TLS              *tls.Config
	TLSKeys          TLSKeys
	RequestTimeout   time.Duration
	// Files are those that Password or APIKey, and TLS, were read from. New requests follow their changes.
	Files login.Files
	// AWS is set if requests are signed.
	AWS *AWS
}

// TLSKeys are the keys under `tls` for a proposed configuration to repeat. Load leaves them empty.
type TLSKeys struct{ CAFile, CertFile, KeyFile, ServerName, Verify string }

// All visits the keys that are set, by their names in the file.
func (k TLSKeys) All(yield func(key, value string) bool) {
	for _, pair := range [][2]string{{"ca_file", k.CAFile}, {"cert_file", k.CertFile}, {"key_file", k.KeyFile}, {"server_name", k.ServerName}, {"verify", k.Verify}} {
		if pair[1] != "" && !yield(pair[0], pair[1]) {
			return
		}
	}
}

// Kafka says where the brokers are.
type Kafka struct {
	Brokers      []string
	Topic, Group string
	Partitions   int
	// ReplicationFactor is zero for three, or as many as there are brokers.
	ReplicationFactor int
	SessionTimeout    time.Duration
	Compression       string
	// CommitInterval is zero for no limit.
	CommitInterval time.Duration
	TLS            *tls.Config
	SASL           SASL
	// AllowCleartext is set by `tls: false`. It lets a password or a token go without TLS beyond loopback.
	AllowCleartext bool
	// Files are those that the password or client secret, and TLS, were read from. New connections follow their changes.
	Files login.Files
	// AWS is set for the mechanism AWS_MSK_IAM, and OAuth for OAUTHBEARER.
	AWS   *AWS
	OAuth *OAuth
}

// SASL is a Kafka login. Mechanism is empty when there is none.
type SASL struct {
	Mechanism, Username string
	Password            Secret
}

// HTTP configures the pages that `tidemark run` serves.
type HTTP struct {
	// Listen is empty when nothing is served.
	Listen string
	// Chosen is set when Listen is the user's choice and not the default.
	Chosen bool
	Token  Secret
}

// Log configures the command's log.
type Log struct {
	JSON  bool
	Level slog.Level
}

// Secret is text that does not show when it is printed, logged or marshalled.
// Convert it to a string to use it.
type Secret string

const hidden = "[hidden]"

func (Secret) String() string { return hidden }

// GoString hides the secret from %#v.
func (Secret) GoString() string { return hidden }

// MarshalText hides the secret from encoders.
func (Secret) MarshalText() ([]byte, error) { return []byte(hidden), nil }

// Load reads a configuration file. Paths in it are relative to its folder.
func Load(path string) (*Config, error) { return load(path, false) }

// LoadDefinitions is Load for a caller that uses only MySQL and the indexes. It passes over mistakes in the keys
// of the cluster, Kafka, HTTP and each embedder, so their variables and files need not exist.
func LoadDefinitions(path string) (*Config, error) { return load(path, true) }

func load(path string, onlyDefinitions bool) (*Config, error) {
	data, err := textfile.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, model.Misconfigured("", "there is no configuration file %s; name one with -c FILE", path)
	} else if err != nil {
		return nil, model.Misconfigured("", "cannot read the configuration %s: %v", path, err)
	}
	return parse(data, &file{name: path, dir: filepath.Dir(path), onlyDefinitions: onlyDefinitions})
}

// Parse reads a configuration from memory. Paths in it are relative to the
// working directory.
func Parse(data []byte) (*Config, error) {
	return parse(data, &file{name: "configuration"})
}

// ParseFlags is Parse for keys that a command has filled from its flags. Its errors speak of no file.
func ParseFlags(data []byte) (*Config, error) { return parse(data, &file{}) }

func parse(data []byte, f *file) (*Config, error) {
	root := f.parse(data)
	if err := f.err(); err != nil {
		return nil, err
	}
	config := readConfig(root.section())
	if err := f.err(); err != nil {
		return nil, err
	}
	config.Notices = f.notices
	return config, nil
}
