package migrate

import (
	"cmp"
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/lists"
)

// These are carried over, or say how Logstash ran and not what it wrote.
const (
	jdbcSettings = `jdbc_connection_string jdbc_user jdbc_password jdbc_password_filepath jdbc_default_timezone statement
		statement_filepath parameters use_prepared_statements prepared_statement_name prepared_statement_bind_values
		lowercase_column_names tracking_column type tags add_field target
		jdbc_driver_library jdbc_driver_class jdbc_paging_enabled jdbc_paging_mode jdbc_page_size jdbc_fetch_size
		jdbc_validate_connection jdbc_validation_timeout jdbc_pool_timeout connection_retry_attempts
		connection_retry_attempts_wait_time statement_retry_attempts statement_retry_attempts_wait_time sql_log_level
		schedule period interval use_column_value tracking_column_type last_run_metadata_path record_last_run clean_run codec`
	outputSettings = `hosts cloud_id cloud_auth user password api_key ssl ssl_enabled index document_id routing parent pipeline
		action doc_as_upsert document_type manage_template template_overwrite retry_on_conflict codec ecs_compatibility`
)

type logstashReader struct {
	Setup
	dir       string
	deletions []deletion
	// inputs has the input of each index.
	inputs map[*Index]*event
}

// deletion is an output that deletes the rows of an input from an index.
type deletion struct {
	input     *event
	index, id string
	rows      reach
}

func readLogstash(text, dir string) (*Setup, error) {
	file, err := parseLogstash(text)
	if err != nil {
		return nil, err
	}
	r := &logstashReader{Setup: Setup{Tool: Logstash}, dir: dir, inputs: map[*Index]*event{}}
	inputs := file.section("input")
	if len(inputs) > MaxSources {
		return nil, tooManySources()
	}
	for _, input := range inputs {
		p := input.Plugin
		if p == nil {
			return nil, mistake("the input section has a condition at line %d", input.Branches[0].Pos.Line).Fix("remove it, as Logstash requires")
		}
		if !p.is("jdbc") || otherDriver(p.text("jdbc_connection_string")) {
			r.Notes.Omit("the %s input at line %d, which does not read MySQL", p.Name, p.Pos.Line)
			continue
		}
		e, err := r.input(p)
		if err != nil {
			return nil, err
		}
		e.visit(file.section("filter"), reach{when: always}, e.filter)
		before := len(r.Indexes)
		e.visit(file.section("output"), reach{when: always}, func(p *plugin, rows reach) { r.output(e, p, rows) })
		if len(r.Indexes) > MaxSources {
			return nil, tooManySources()
		} else if len(r.Indexes) == before {
			r.Notes.Omit("the jdbc input at line %d, which reaches no elasticsearch output", p.Pos.Line)
		}
	}
	if r.Indexes == nil {
		return nil, mistake("no jdbc input for MySQL leads to an elasticsearch output").Fix("if the pipeline is in several files, join them into one")
	}
	for _, x := range r.Indexes {
		r.applyDeletions(x)
	}
	r.Notes.Omit("@timestamp and @version, which Logstash adds to each document")
	return &r.Setup, nil
}

func (r *logstashReader) applyDeletions(x *Index) {
	for _, d := range r.deletions {
		switch {
		case d.index != x.Name:
		case d.input == r.inputs[x] && d.id == x.ID && d.rows.line != 0 && d.rows.when.translatable():
			x.keep(not(d.rows.when), d.rows.place())
		default:
			x.Obstacles.Add("another output deleted from it; make sure that WHERE leaves those rows out")
		}
	}
}

func (r reach) place() string { return fmt.Sprintf("the condition at line %d", r.line) }

var (
	jdbcDriver  = regexp.MustCompile(`^\s*jdbc:(\w+):`)
	zoneInURL   = regexp.MustCompile(`(?i)[?&](?:server|connection)TimeZone=([^&]+)`)
	zoneOffset  = regexp.MustCompile(`^(?:GMT|UTC)([-+])(\d\d?):?(\d\d)?$`)
	tinyNumbers = regexp.MustCompile(`(?i)[?&]tinyInt1isBit=(false|no)`)
	secretName  = regexp.MustCompile(`(?i)pass|pwd|secret|token|(aes|api|crypt\w*)_?key|^key$`)
	number      = regexp.MustCompile(`^-?\d+(\.\d*)?$`)
)

func otherDriver(address string) bool {
	driver := jdbcDriver.FindStringSubmatch(address)
	return driver != nil && driver[1] != "mysql" && driver[1] != "mariadb"
}

func (r *logstashReader) input(p *plugin) (*event, error) {
	address := p.text("jdbc_connection_string")
	e := &event{constants: map[string]string{}, tags: p.list("tags"), Index: Index{
		SQL: p.written("statement"), Tracked: p.text("tracking_column"),
		Lower: p.text("lowercase_column_names") != "false", TinyBooleans: !tinyNumbers.MatchString(address),
	}}
	if path := p.text("statement_filepath"); path != "" {
		sql, err := r.beside(path)
		if err != nil {
			return nil, mistake("cannot read the statement_filepath of the input at line %d: %v", p.Pos.Line, err).Fix("put that file beside the pipeline")
		}
		e.SQL = literally(sql)
	}
	e.SQL = strings.TrimSpace(e.SQL)
	if e.SQL == "" {
		return nil, mistake("the input at line %d has no statement", p.Pos.Line).Fix("give it statement or statement_filepath")
	}
	e.readParameters(p)
	database := func(address string) string { return strings.Split(address, "?")[0] }
	if written := p.written("jdbc_connection_string"); r.MySQL.URL == "" {
		r.connection(p)
	} else if database(written) != database(r.MySQL.URL) {
		e.Obstacles.Add("its input reads another database than the first; give it a file of its own")
	} else if sessionParameters(written) != sessionParameters(r.MySQL.URL) {
		e.Obstacles.Add("its input sets other session variables than the first; give it a file of its own")
	}
	if p.text("target") != "" {
		e.Obstacles.Add("its input's target put the columns inside an object; build that with JSON_OBJECT")
	}
	if kind := p.text("type"); kind != "" {
		e.set(Set, "type", kind)
	}
	e.decorate(p)
	p.omitOthers(&e.Notes, jdbcSettings)
	return e, nil
}

func (r *logstashReader) connection(p *plugin) {
	r.MySQL = Server{URL: p.written("jdbc_connection_string"), User: p.text("jdbc_user"), Password: p.text("jdbc_password")}
	if path := p.text("jdbc_password_filepath"); path != "" {
		password, err := r.beside(path)
		r.MySQL.Password = strings.TrimSpace(password)
		if err != nil {
			r.Notes.Omit("jdbc_password_filepath, which cannot be read: %v", err)
		}
	}
	r.TimeZone, _, _ = strings.Cut(p.text("jdbc_default_timezone"), "[")
	if zone := zoneInURL.FindStringSubmatch(p.text("jdbc_connection_string")); zone != nil && r.TimeZone == "" {
		r.TimeZone = zone[1]
		if strings.Contains(zone[1], "%") {
			plain, _ := url.PathUnescape(zone[1]) // a bad escape leaves a name that is reported as unknown
			r.TimeZone = cmp.Or(plain, zone[1])
		}
	}
	if offset := zoneOffset.FindStringSubmatch(r.TimeZone); offset != nil {
		r.TimeZone = fmt.Sprintf("%s%02s:%02s", offset[1], offset[2], offset[3])
	}
}

// beside reads a file that the pipeline names. The path is often one inside a container.
func (r *logstashReader) beside(path string) (string, error) {
	text, err := readText(path)
	for _, other := range []string{path, path[strings.LastIndexAny(path, `/\`)+1:]} {
		if err != nil {
			text, err = readText(filepath.Join(r.dir, other))
		}
	}
	return text, err
}

func (e *event) readParameters(p *plugin) {
	literal := func(token string) string {
		if number.MatchString(token) {
			return token
		}
		return Literal(reformat(unquote(token)))
	}
	e.Parameters, e.Hidden = map[string]string{}, map[string]string{}
	for tokens := p.tokens("parameters"); len(tokens) > 1; tokens = tokens[2:] {
		name := unquote(tokens[0])
		e.Parameters[name] = literal(tokens[1])
		if secretName.MatchString(name) {
			variable := strings.ToUpper(name)
			if own := logstashVariable.FindStringSubmatch(tokens[1]); own != nil && own[1] != "" {
				variable = strings.ReplaceAll(own[1], ".", "_")
			}
			e.Hidden[variable], _ = Expand(reformat(unquote(tokens[1])), nil)
			e.Parameters[name] = "'${" + variable + "}'"
			e.Notes.Add("The parameter %s looks like a secret. Set %s to its value.", name, variable)
		}
	}
	e.Bound = lists.Map(p.tokens("prepared_statement_bind_values"), literal)
}

var datePart = regexp.MustCompile(`[-_.]?%\{(\+[^}]*\}|\{[^}]*\}\})`)

// output adds the index that a plugin writes.
func (r *logstashReader) output(e *event, p *plugin, rows reach) {
	if !p.is("elasticsearch", "opensearch") {
		if !p.is("stdout") {
			r.Notes.Omit("the %s output at line %d", p.Name, p.Pos.Line)
		}
		return
	}
	x := e.Index
	x.Notes, x.Obstacles = slices.Clone(x.Notes), slices.Clone(x.Obstacles)
	x.Name, x.ID, x.Routing, x.Parent = e.fill(p.text("index")), e.fill(p.text("document_id")), e.fill(p.text("routing")), e.fill(p.text("parent"))
	if datePart.MatchString(x.Name) {
		x.Name = datePart.ReplaceAllString(x.Name, "")
		x.Notes.Omit("the date in the index's name. There is one index for all rows")
	}
	for _, name := range []string{"index", "document_id", "pipeline"} {
		if _, unset := Expand(p.written(name), nil); unset != "" {
			x.Obstacles.Add("its %s needs the variable %s; set it, and run init again", name, unset)
		}
	}
	if x.Name == "" {
		x.Name = "logstash"
		x.Notes.Add("The output names no index, so choose a name.")
	} else if Reference.MatchString(x.Name) {
		x.Obstacles.Add("the index's name depends on the row; give each name an index with its own WHERE")
	}
	x.Pipeline = e.fill(p.text("pipeline"))
	if Reference.MatchString(x.Pipeline) {
		x.Pipeline = ""
		x.Obstacles.Add("its ingest pipeline, which may have hidden data, depends on the row; name one pipeline that calls the others")
	}
	r.checkUnread(&x, p)
	if x.ID == "" {
		x.Notes.Add("Without document_id, Logstash left the ids to the cluster. They are now the table's key.")
	}
	switch action := e.fill(p.text("action")); action {
	case "", "index", "create":
	case "update":
		x.Notes.Omit(upsert)
	case "delete":
		r.Notes.Omit("the output at line %d, which deletes. A row leaves an index when the statement no longer gives it", p.Pos.Line)
		r.deletions = append(r.deletions, deletion{e, x.Name, x.ID, rows})
		return
	default:
		x.Obstacles.Add("the action at line %d depends on the row; leave out in WHERE the rows that it deleted", p.Pos.Line)
	}
	if !rows.when.translatable() {
		x.Obstacles.Add("%s chose its rows; put that in WHERE", rows.place())
	} else if rows.when != always {
		x.keep(rows.when, rows.place())
	}
	if cluster := clusterOf(p); r.Indexes == nil {
		r.Cluster = cluster
	} else if cluster.URL != r.Cluster.URL || cluster.CloudID != r.Cluster.CloudID {
		x.Obstacles.Add("the output at line %d writes to another cluster than the first; give it a file of its own", p.Pos.Line)
	}
	if p.text("api_key") != "" {
		r.Notes.Add("Logstash takes an API key as id:key. ELASTICSEARCH_API_KEY is the same in base64.")
	}
	p.omitOthers(&x.Notes, outputSettings)
	x.Assumed = slices.Clone(e.Assumed) // the templates above add to it
	r.Indexes, r.inputs[&x] = append(r.Indexes, &x), e
}

// hidingTemplate matches what a template can do to keep values out of a document.
var hidingTemplate = regexp.MustCompile(`"_source"|(default|final)_pipeline"`)

// checkUnread finds the settings of an output that are not translated, and may have kept data out of the index.
func (r *logstashReader) checkUnread(x *Index, p *plugin) {
	if p.tokens("script", "upsert") != nil {
		x.Obstacles.Add("the script or upsert at line %d chose what was written; do that in the statement", p.Pos.Line)
	}
	path := p.text("template")
	if path == "" || p.text("manage_template") == "false" {
		return
	}
	if template, err := r.beside(path); err != nil {
		x.Notes.Add("The template cannot be read (%v). If it has _source.excludes or an ingest pipeline, copy those before the first run.", err)
	} else if hidingTemplate.MatchString(template) {
		x.Obstacles.Add("the template at line %d sets _source or an ingest pipeline, which may have hidden data; copy that to mappings or ingest_pipeline", p.Pos.Line)
	}
}

func clusterOf(p *plugin) Server {
	s := Server{CloudID: p.text("cloud_id"), User: p.text("user"), Password: p.text("password"), APIKey: p.written("api_key")}
	if user, password, has := strings.Cut(p.text("cloud_auth"), ":"); has {
		s.User, s.Password = user, password
	}
	for _, name := range []string{"user", "cloud_auth"} {
		if s.User == "" && p.written(name) != "" {
			s.User = unknownUser
		}
	}
	var hosts []string
	for _, token := range p.tokens("hosts") {
		host := reformat(unquote(token))
		if plain, _ := Expand(host, nil); p.text("ssl", "ssl_enabled") == "true" && !strings.Contains(plain, "://") {
			host = "https://" + host
			if !strings.Contains(plain, ":") {
				host += ":9200"
			}
		}
		hosts = append(hosts, host)
	}
	s.URL = strings.Join(hosts, ",")
	return s
}

// unknownUser stands for a name that is in Logstash's keystore.
const unknownUser = "USERNAME"
