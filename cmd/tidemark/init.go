package main

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidemark/tidemark"
	"github.com/tidemark/tidemark/pipeline/config"
	"github.com/tidemark/tidemark/source/propose/migrate"
)

func (a *app) initCommand() *cobra.Command {
	var mysqlURL, table, from, clusterURL string
	var mysqlTLS, clusterTLS config.TLSKeys
	command := &cobra.Command{
		Use:   "init (--mysql URL --table TABLE | --from FILE)",
		Short: "Print a configuration for a table, or translate another tool's",
		Long: `Read the schema around a table and print a configuration that runs as it is.
Includes come from foreign keys and from the names of columns; doubtful ones are
comments. Columns that look like secrets are left out. If the URL has no
password, MYSQL_PASSWORD is used. None is printed.

With --from, translate a Logstash pipeline, a Canal adapter mapping or a
go-mysql-elasticsearch river.toml. --mysql and --elasticsearch supply or replace
its addresses. What cannot be carried over is listed in comments.`,
		Example: `  tidemark init --mysql mysql://search@127.0.0.1:3306/shop --table products > tidemark.yaml
  tidemark init --mysql 'search@tcp(db:3306)/shop' --table products --elasticsearch https://search:9200
  tidemark init --mysql mysql://search@db/shop --mysql-ca-file ca.pem --mysql-verify ca --table products
  tidemark init --from logstash.conf > tidemark.yaml`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) (err error) {
			if from != "" && table != "" {
				return errors.New("init takes --table or --from, not both")
			} else if from == "" && (mysqlURL == "" || table == "") {
				return errors.New("init needs --mysql URL and --table TABLE, or --from FILE")
			}
			a.began = true
			old := &migrate.Setup{}
			if from != "" {
				if old, err = migrate.Read(from); err != nil {
					return err
				}
			}
			if !command.Flags().Changed("elasticsearch") && old.Cluster.URL+old.Cluster.CloudID != "" {
				clusterURL = ""
			}
			old.MySQLTLS, old.ClusterTLS = mysqlTLS, clusterTLS
			if a.config, err = old.Servers(mysqlURL, clusterURL); err != nil {
				return inFlagTerms(err)
			}
			if err := a.openPipeline(); err != nil {
				return err
			}
			defer a.pipeline.Close()
			if err := a.pipeline.Reach(command.Context(), tidemark.MySQL); err != nil {
				return inFlagTerms(err)
			}
			var text string
			if from != "" {
				text, err = a.pipeline.Translate(command.Context(), old)
			} else {
				text, err = a.pipeline.Propose(command.Context(), table)
			}
			_, unwritten := fmt.Fprint(a.stdout, text)
			return errors.Join(err, unwritten)
		},
	}
	flags := command.Flags()
	flags.StringVar(&mysqlURL, "mysql", "", "the database's `URL`, Go DSN or jdbc: URL")
	flags.StringVar(&table, "table", "", "the `TABLE` whose rows become documents")
	flags.StringVar(&from, "from", "", "another tool's `FILE` to translate")
	flags.StringVar(&clusterURL, "elasticsearch", "http://127.0.0.1:9200", "the cluster's `URL`; init does not contact it")
	addTLSFlags(command, "mysql", &mysqlTLS)
	addTLSFlags(command, "elasticsearch", &clusterTLS)
	return command
}

func addTLSFlags(command *cobra.Command, server string, keys *config.TLSKeys) {
	flags := command.Flags()
	flags.StringVar(&keys.CAFile, server+"-ca-file", "", "the `FILE` of the authorities to trust")
	flags.StringVar(&keys.CertFile, server+"-cert-file", "", "the `FILE` of a client certificate")
	flags.StringVar(&keys.KeyFile, server+"-key-file", "", "the `FILE` of that certificate's key")
	flags.StringVar(&keys.ServerName, server+"-server-name", "", "the `NAME` to expect in the server's certificate")
	flags.StringVar(&keys.Verify, server+"-verify", "", "the `CHECK` of the server's certificate: full, ca or none")
}

// keyWithFlag matches the configuration keys that init has a flag for.
var keyWithFlag = regexp.MustCompile(`(mysql|elasticsearch)\.(url|tls\.\w+)`)

func flagOf(key string) string {
	return "--" + strings.NewReplacer(".url", "", ".tls.", "-", "_", "-").Replace(key)
}

// inFlagTerms names flags in place of keys, for a user who has no file yet.
func inFlagTerms(err error) error {
	text := keyWithFlag.ReplaceAllStringFunc(err.Error(), flagOf)
	if exitStatus(err) == exitUsage {
		return misuse("%s", text)
	}
	return errors.New(text)
}
