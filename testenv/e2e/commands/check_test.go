package commands

import (
	"regexp"
	"slices"
	"testing"

	"github.com/segmentio/kafka-go"

	"github.com/tidemark/tidemark/testenv"
	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/mysqlproxy"
)

func TestCheckReportsEverythingAtOnce(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Setup{Kafka: true})
	r.CreateItems(3)
	r.Exec(`CREATE TABLE notes (id INT PRIMARY KEY, item_id INT);
		CREATE TABLE makers (code CHAR(2) PRIMARY KEY);
		CREATE TABLE parts (id INT PRIMARY KEY, maker CHAR(2), FOREIGN KEY (maker) REFERENCES makers (code) ON DELETE SET NULL);
		REVOKE REPLICATION SLAVE ON *.* FROM ` + r.ID)
	r.EngineSays("true", "PUT", "/"+r.Alias("taken"), "{}")
	created, err := r.KafkaClient().CreateTopics(r.Ctx, &kafka.CreateTopicsRequest{Topics: []kafka.TopicConfig{{
		Topic: r.Pipeline(), NumPartitions: 1, ReplicationFactor: 1, ConfigEntries: []kafka.ConfigEntry{{ConfigName: "cleanup.policy", ConfigValue: "compact"}},
	}}})
	r.Must(err)
	r.Must(created.Errors[r.Pipeline()])
	const notes = "notes: {table: notes, join: {item_id: id}, many: true}"
	r.Configure(`indexes:
  items: {table: items, where: title = 1, exclude: [cost], include: {` + notes + `, gone: {table: gone, join: {id: id}}}}
  mapped: {table: items, mappings: {properties: {name: {type: nonsense}}}}
  parts: {table: parts, where: maker IS NULL}
  taken: {table: items}`)
	wanted := []string{
		`error mysql grants: .* => GRANT REPLICATION SLAVE, REPLICATION CLIENT ON \*\.\* TO .` + r.ID,
		`error indexes.*_items.where: .*title.* => \w`,
		`error indexes.*_items.exclude: .*"cost".* => \w`,
		`error indexes.*_items.include.gone.table: .*gone.* => \w`,
		`warning indexes.*_items.include.notes.join: .*no index on item_id.* => run CREATE INDEX`,
		`error kafka cleanup.policy: compact.* => kafka-configs.sh .*cleanup.policy=delete`,
		`error indexes.*_taken: the name is taken.* => .*--adopt`,
		`error indexes.*_mapped.mappings: .*nonsense`,
	}
	if !r.ServerIs("mysql9.6") { // it logs cascades
		wanted = append(wanted, `warning indexes.*_parts: .*cascades from .*makers.* => \w`)
	}
	findings := r.Check(2, wanted...)
	r.Answers(2, `(?s)items.where.*mapped.mappings.*mysql grants.*kafka cleanup.policy`, "run")
	r.Answers(2, `(?s)mysql grants.*kafka cleanup.policy`, "run", "--once")
	r.EngineSays(`^\{\}$`, "GET", "/"+r.Pipeline()+"*", "")

	r.ApplyFixes(findings)
	r.Configure("kafka: null\nindexes: {items: {table: items, include: {" + notes + "}}}")
	if left := slices.DeleteFunc(r.Check(0), func(f rig.Finding) bool { return f.Severity == "ok" }); len(left) > 0 {
		r.Failf("after the fixes: %+v", left)
	}

	r.Tidemark("run", "--once")
	r.EngineSays("true", "PUT", "/"+r.Alias("items")+"/_settings", `{"index.blocks.write": true}`)
	r.Check(2, "error indexes.*takes no writes.* => .*index.blocks.write")
}

func TestCheckThatCannotFinishIsNotReady(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Setup{})
	r.CreateItems(1)
	r.Configure(rig.ItemsIndex)
	r.TrapQuery(mysqlproxy.Rule{Action: mysqlproxy.Fail, Match: regexp.MustCompile("SHOW CREATE TABLE")})
	r.Answers(1, "(?s)unchecked +indexes.*could not finish", "check")
}

func TestCheckNamesEveryServerThatIsDown(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Setup{})
	hangsUp := r.NewSwitchboard("").Addr()
	r.Configuref("mysql: {url: 'user@%s/shop'}\nelasticsearch: {url: '%[1]s'}\nkafka: {brokers: '%[1]s'}\n%s", hangsUp, rig.ItemsIndex)
	r.Check(2, "error mysql connection: .* => .*mysql.url", "error kafka connection: .* => .*kafka.brokers", "error elasticsearch connection: .* => .*elasticsearch.url")
}

func TestCheckJudgesTheBinlog(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ args, before, after []string }{
		"settings": {
			[]string{"--binlog-format=STATEMENT", "--binlog-expire-logs-seconds=3600", "--binlog-do-db=other"},
			[]string{"warning mysql binlog: binlog_format is STATEMENT", "warning mysql retention: .*1h0m0s", "error mysql logging: .* => .*--binlog-do-db"},
			[]string{"ok mysql binlog", "ok mysql retention: .*7 days"},
		},
		"off": {[]string{"--skip-log-bin"}, []string{"error mysql binlog: .*off => .*--log-bin"}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t, rig.Setup{Server: rig.PrivateMySQL(t, testenv.MySQLOptions{Args: c.args})})
			r.CreateItems(1)
			r.Configure(rig.ItemsIndex)
			r.ApplyFixes(r.Check(2, c.before...))
			r.Check(2, c.after...)
		})
	}
}

// The table and the procedure stand in for Amazon's. The log has the name that it has there.
func TestCheckReadsTheRetentionOfRDS(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Setup{Server: rig.PrivateMySQL(t, testenv.MySQLOptions{Args: []string{"--log-bin=mysql-bin-changelog"}})})
	r.CreateItems(1)
	r.Exec(`CREATE TABLE mysql.rds_configuration (name VARCHAR(100) PRIMARY KEY, value VARCHAR(100));
		INSERT INTO mysql.rds_configuration VALUES ('binlog retention hours', NULL), ('source delay', '0');
		CREATE PROCEDURE mysql.rds_set_configuration (setting BLOB, hours INT)
			UPDATE mysql.rds_configuration SET value = hours WHERE name = setting`)
	r.Configure(rig.ItemsIndex)
	r.ApplyFixes(r.Check(0, "warning mysql retention: .*cannot see.* => GRANT SELECT ON mysql.rds_configuration"))
	r.ApplyFixes(r.Check(0, "warning mysql retention: .*is not set.* => CALL"))
	r.Check(0, "ok mysql retention: .*7 days")
	r.Exec("CALL mysql.rds_set_configuration('binlog retention hours', 2)")
	r.Check(0, "warning mysql retention: .*2h0m0s.* => CALL")
}
