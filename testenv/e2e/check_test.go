package e2e

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/segmentio/kafka-go"

	"github.com/tidemark/tidemark/testenv"
	"github.com/tidemark/tidemark/testenv/internal/mysqlproxy"
)

type finding struct{ Severity, Subject, Seen, Fix string }

// check requires an exit status, and for each pattern a finding whose
// "severity subject: seen => fix" matches.
func (r *rig) check(code int, patterns ...string) []finding {
	r.Helper()
	result, err := r.cli.Run(r.ctx, "check", "--json")
	r.must(err)
	r.answered(result, code, "findings")
	var printed struct{ Findings []finding }
	r.must(json.Unmarshal([]byte(result.Stdout), &printed))
	var lines []string
	for _, f := range printed.Findings {
		lines = append(lines, f.Severity+" "+f.Subject+": "+f.Seen+" => "+f.Fix)
	}
	r.shows(strings.Join(lines, "\n"), patterns...)
	return printed.Findings
}

// applyFixes runs the fixes that are SQL, just as they were printed.
func (r *rig) applyFixes(findings []finding) {
	r.Helper()
	statement := regexp.MustCompile(`(GRANT|CREATE INDEX|SET PERSIST|CALL) [^;]*|SET GLOBAL [^,]*`)
	for _, f := range findings {
		if fix := statement.FindString(f.Fix); fix != "" {
			r.exec(fix)
		}
	}
}

func TestCheckReportsEverythingAtOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t, setup{kafka: true})
	r.createItems(3)
	r.exec(`CREATE TABLE notes (id INT PRIMARY KEY, item_id INT);
		CREATE TABLE makers (code CHAR(2) PRIMARY KEY);
		CREATE TABLE parts (id INT PRIMARY KEY, maker CHAR(2), FOREIGN KEY (maker) REFERENCES makers (code) ON DELETE CASCADE);
		REVOKE REPLICATION SLAVE ON *.* FROM ` + r.id)
	r.engineSays("true", "PUT", "/"+r.alias("taken"), "{}")
	created, err := r.kafkaClient().CreateTopics(r.ctx, &kafka.CreateTopicsRequest{Topics: []kafka.TopicConfig{{
		Topic: r.pipeline(), NumPartitions: 1, ReplicationFactor: 1, ConfigEntries: []kafka.ConfigEntry{{ConfigName: "cleanup.policy", ConfigValue: "compact"}},
	}}})
	r.must(err)
	r.must(created.Errors[r.pipeline()])
	const notes = "notes: {table: notes, join: {item_id: id}, many: true}"
	r.configure(`indexes:
  items: {table: items, where: title = 1, exclude: [cost], include: {` + notes + `, gone: {table: gone, join: {id: id}}}}
  mapped: {table: items, mappings: {properties: {name: {type: nonsense}}}}
  parts: {table: parts, exclude: [maker]}
  taken: {table: items}`)
	findings := r.check(2,
		`error mysql grants: .* => GRANT REPLICATION SLAVE, REPLICATION CLIENT ON \*\.\* TO .`+r.id,
		`error indexes.*_items.where: .*title.* => \w`,
		`error indexes.*_items.exclude: .*"cost".* => \w`,
		`error indexes.*_items.include.gone.table: .*gone.* => \w`,
		`warning indexes.*_items.include.notes.join: .*no index on item_id.* => run CREATE INDEX`,
		`warning indexes.*_parts: .*cascades from .*makers.* => \w`,
		`error kafka cleanup.policy: compact.* => kafka-configs.sh .*cleanup.policy=delete`,
		`error indexes.*_taken: the name is taken.* => .*--adopt`,
		`error indexes.*_mapped.mappings: .*nonsense`)
	r.answers(2, `(?s)items.where.*mapped.mappings.*mysql grants.*kafka cleanup.policy`, "run")
	r.answers(2, `(?s)mysql grants.*kafka cleanup.policy`, "run", "--once")
	r.engineSays(`^\{\}$`, "GET", "/"+r.pipeline()+"*", "")

	r.applyFixes(findings)
	r.configure("kafka: null\nindexes: {items: {table: items, include: {" + notes + "}}}")
	if left := slices.DeleteFunc(r.check(0), func(f finding) bool { return f.Severity == "ok" }); len(left) > 0 {
		r.failf("after the fixes: %+v", left)
	}

	r.tidemark("run", "--once")
	r.engineSays("true", "PUT", "/"+r.alias("items")+"/_settings", `{"index.blocks.write": true}`)
	r.check(2, "error indexes.*takes no writes.* => .*index.blocks.write")
}

func TestCheckThatCannotFinishIsNotReady(t *testing.T) {
	t.Parallel()
	r := newRig(t, setup{})
	r.createItems(1)
	r.configure(itemsIndex)
	r.trapQuery(mysqlproxy.Rule{Action: mysqlproxy.Fail, Match: regexp.MustCompile("SHOW CREATE TABLE")})
	r.answers(1, "(?s)unchecked +indexes.*could not finish", "check")
}

func TestCheckNamesEveryServerThatIsDown(t *testing.T) {
	t.Parallel()
	r := newRig(t, setup{})
	hangsUp := r.newSwitchboard("").addr()
	r.configuref("mysql: {url: 'user@%s/shop'}\nelasticsearch: {url: '%[1]s'}\nkafka: {brokers: '%[1]s'}\n%s", hangsUp, itemsIndex)
	r.check(2, "error mysql connection: .* => .*mysql.url", "error kafka connection: .* => .*kafka.brokers", "error elasticsearch connection: .* => .*elasticsearch.url")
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
			r := newRig(t, setup{server: privateMySQL(t, testenv.MySQLOptions{Args: c.args})})
			r.createItems(1)
			r.configure(itemsIndex)
			r.applyFixes(r.check(2, c.before...))
			r.check(2, c.after...)
		})
	}
}

// The table and the procedure stand in for Amazon's. The log has the name that it has there.
func TestCheckReadsTheRetentionOfRDS(t *testing.T) {
	t.Parallel()
	r := newRig(t, setup{server: privateMySQL(t, testenv.MySQLOptions{Args: []string{"--log-bin=mysql-bin-changelog"}})})
	r.createItems(1)
	r.exec(`CREATE TABLE mysql.rds_configuration (name VARCHAR(100) PRIMARY KEY, value VARCHAR(100));
		INSERT INTO mysql.rds_configuration VALUES ('binlog retention hours', NULL), ('source delay', '0');
		CREATE PROCEDURE mysql.rds_set_configuration (setting BLOB, hours INT)
			UPDATE mysql.rds_configuration SET value = hours WHERE name = setting`)
	r.configure(itemsIndex)
	r.applyFixes(r.check(0, "warning mysql retention: .*cannot see.* => GRANT SELECT ON mysql.rds_configuration"))
	r.applyFixes(r.check(0, "warning mysql retention: .*is not set.* => CALL"))
	r.check(0, "ok mysql retention: .*7 days")
	r.exec("CALL mysql.rds_set_configuration('binlog retention hours', 2)")
	r.check(0, "warning mysql retention: .*2h0m0s.* => CALL")
}
