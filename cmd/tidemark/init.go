package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidemark/tidemark"
	"github.com/tidemark/tidemark/pipeline/config"
)

func (a *app) initCommand() *cobra.Command {
	var mysqlURL, table, clusterURL string
	command := &cobra.Command{
		Use:   "init --mysql URL --table TABLE",
		Short: "Print a configuration for a table",
		Long: `Read the schema around a table and print a configuration that runs as it is.
Includes come from foreign keys and from the names of columns; doubtful ones are
comments. Columns that look like secrets are left out. If the URL has no
password, MYSQL_PASSWORD is used. None is printed.`,
		Example: `  tidemark init --mysql mysql://search@127.0.0.1:3306/shop --table products > tidemark.yaml
  tidemark init --mysql 'search@tcp(db:3306)/shop' --table products --elasticsearch https://search:9200`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) (err error) {
			if mysqlURL == "" || table == "" {
				return errors.New("init needs --mysql URL and --table TABLE")
			}
			a.began = true
			if a.config, err = serversOnly(mysqlURL, clusterURL); err != nil {
				return err
			}
			if err := a.openPipeline(); err != nil {
				return err
			}
			defer a.pipeline.Close()
			if err := a.pipeline.Reach(command.Context(), tidemark.MySQL); err != nil {
				return inFlagTerms(err)
			}
			text, err := a.pipeline.Propose(command.Context(), table)
			if err != nil {
				return err
			}
			_, err = fmt.Fprint(a.stdout, text)
			return err
		},
	}
	flags := command.Flags()
	flags.StringVar(&mysqlURL, "mysql", "", "the database's `URL`, Go DSN or jdbc: URL")
	flags.StringVar(&table, "table", "", "the `TABLE` whose rows become documents")
	flags.StringVar(&clusterURL, "elasticsearch", "http://127.0.0.1:9200", "the cluster's `URL`; init does not contact it")
	return command
}

// serversOnly reads the addresses as a configuration file's would be read.
func serversOnly(mysqlURL, clusterURL string) (*config.Config, error) {
	addresses, err := json.Marshal(map[string]map[string]string{"mysql": {"url": mysqlURL}, "elasticsearch": {"url": clusterURL}})
	if err != nil {
		return nil, err
	}
	c, err := config.Parse(append([]byte(`{"name": "init", "indexes": {"init": {"table": "init"}}, `), addresses[1:]...))
	if err != nil {
		return nil, inFlagTerms(err)
	}
	c.MySQL.Password = cmp.Or(c.MySQL.Password, config.Secret(os.Getenv("MYSQL_PASSWORD")))
	return c, nil
}

var fileTerms = regexp.MustCompile(`, or set mysql\.username| \(configuration line \d+\)`)

// inFlagTerms rewords an error about a key for a user who has no file yet.
func inFlagTerms(err error) error {
	text := strings.NewReplacer("mysql.url", "--mysql", "elasticsearch.url", "--elasticsearch").Replace(fileTerms.ReplaceAllString(err.Error(), ""))
	if exitStatus(err) == exitUsage {
		return misuse("%s", text)
	}
	return errors.New(text)
}
