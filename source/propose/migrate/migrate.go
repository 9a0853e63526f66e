// Package migrate reads the settings of other tools that copy MySQL to Elasticsearch,
// into one description of what they wrote. It contacts no server.
//
// Any value in such a file may be a password. So notes and errors give the names of
// settings and the numbers of lines, and never a parser's own message.
package migrate

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/textfile"
	"github.com/tidemark/tidemark/pipeline/config"
)

// Tool is the program that a file configures.
type Tool string

// The tools.
const (
	Logstash Tool = "Logstash"
	Canal    Tool = "Canal"
	River    Tool = "go-mysql-elasticsearch"
)

// Setup is what a file says.
type Setup struct {
	// MySQLTLS and ClusterTLS come from flags.
	MySQLTLS, ClusterTLS config.TLSKeys

	Tool           Tool
	MySQL, Cluster Server
	// TimeZone is that of DATETIME columns, if the file names one.
	TimeZone string
	Indexes  []*Index
	Notes    Notes
}

// Server is an address and its login. URL may hold variables, as in a configuration.
type Server struct {
	URL, CloudID           string
	User, Password, APIKey string
}

// Index is one table or statement that was written to an index. Several may have one name.
type Index struct {
	Name string
	// Rows come from a Table, from the tables that match a Pattern, or from SQL. Database is
	// that of the first two, unless it is the connection's.
	Database, Table, Pattern string
	// PerTable gives each table of the Pattern an index of its own name. The tables in Except have their own Index.
	PerTable bool
	Except   []string
	// SQL may hold variables, as in a configuration. Hidden has the values of those that
	// stand for secrets in the file.
	SQL    string
	Hidden map[string]string
	// Parameters are the literals for :name in SQL, and Bound those for each ? in turn.
	Parameters map[string]string
	Bound      []string
	// Tracked is the column that the tool polled by.
	Tracked string

	// Only lists the columns that became fields, unless it is nil. Lower is whether their names were lowered.
	Only  []string
	Lower bool
	// TinyBooleans is whether a TINYINT(1) was written as true or false.
	TinyBooleans bool
	Steps        []Step
	// Assumed names the fields that were taken to have one value in all rows. A column of such a name
	// makes that untrue, as one named tags does for AssumesNoTags.
	Assumed       []string
	AssumesNoTags bool
	// ID, Routing and Parent are templates in which %{name} is a field, after the steps.
	ID, Routing, Parent string
	Pipeline            string
	Joins               []Join

	Notes Notes
	// Obstacles are the reasons why a translation would index other rows than the tool did, or what it hid.
	Obstacles Notes
}

// Join is a field of type join, and the relation that an index's documents have in it.
type Join struct {
	Field, Relation string
	// Parent is a template for the parent's id. It is empty at the top of a family.
	Parent string
}

// Step is a change to one field of each document.
type Step struct {
	Action          Action
	Field, Argument string
	// Names takes the place of Field in KeepMatching and RemoveMatching.
	Names *regexp.Regexp
	// When is the condition of Keep.
	When *Condition
}

// Prunes reports whether a KeepMatching or RemoveMatching step removes a field.
func (s Step) Prunes(field string) bool {
	return !strings.HasPrefix(field, Unwritten) && s.Names.MatchString(field) == (s.Action == RemoveMatching)
}

// Action is what a Step does.
type Action string

// The actions.
const (
	Rename    Action = "rename"
	Copy      Action = "copy"
	Remove    Action = "remove"
	Split     Action = "split"
	ParseJSON Action = "json"
	UnixTime  Action = "date"
	Boolean   Action = "boolean"
	// Set gives a field that is missing the value of a template. Replace does so for any field.
	Set     Action = "set"
	Replace Action = "replace"
	// Keep leaves out the rows for which a condition does not hold. Its argument says what chose them.
	Keep Action = "keep"
	// KeepMatching and RemoveMatching choose fields by their names.
	KeepMatching   Action = "keep matching"
	RemoveMatching Action = "remove matching"
	// Alter is a change that is not translated, so the field's column must not be indexed.
	// Its argument says what made it. Truncate is the same, unless the column is an integer.
	Alter    Action = "alter"
	Truncate Action = "truncate"
)

// Unwritten starts the name of a field that may give the id but is not in the document.
const Unwritten = "@metadata."

// Reference matches a field in a template.
var Reference = regexp.MustCompile(`%\{([^}]+)\}`)

func reference(field string) string { return "%{" + field + "}" }

func (x *Index) step(action Action, field, argument string) {
	x.Steps = append(x.Steps, Step{Action: action, Field: field, Argument: argument})
}

// aside keeps a column's value from the later steps, and returns a template for it.
func (x *Index) aside(column string) string {
	x.step(Copy, column, Unwritten+column)
	return reference(Unwritten + column)
}

// Notes are sentences for the user.
type Notes []string

// Add adds a note, unless it is there already or there are too many to read.
func (n *Notes) Add(format string, args ...any) {
	switch {
	case len(*n) > maxNotes:
	case len(*n) == maxNotes:
		*n = append(*n, "Any further notes are not shown")
	default:
		if note := fmt.Sprintf(format, args...); !slices.Contains(*n, note) {
			*n = append(*n, note)
		}
	}
}

// Omit notes something that the configuration lacks.
func (n *Notes) Omit(format string, args ...any) { n.Add("Not carried over: "+format+".", args...) }

var (
	logstashSection = regexp.MustCompile(`(?m)^\s*(input|filter|output)(\s|#.*)*\{`)
	canalKey        = regexp.MustCompile(`(?m)(^|[{,])\s*["']?esMapping["']?\s*:`)
	riverKey        = regexp.MustCompile(`(?mi)^\s*(\[\[\s*(source|rule)\s*\]\]|my_addr\s*=)`)
)

// Read reads a file, and tells its tool by what it holds.
func Read(path string) (*Setup, error) {
	s, err := readAnyTool(path)
	if err != nil {
		return nil, err
	}
	return s, measureStatements(s.Indexes)
}

func readAnyTool(path string) (*Setup, error) {
	text, err := readText(path)
	switch {
	case err != nil:
		return nil, mistake("cannot read the file: %v", err).Fix("name one file of settings")
	case logstashSection.MatchString(text):
		return readLogstash(text, filepath.Dir(path))
	case canalKey.MatchString(text):
		return readCanal(text)
	case riverKey.MatchString(text):
		return readRiver(text)
	}
	return nil, mistake("the file has no input section, esMapping or [[source]]").
		Fix("name a Logstash pipeline, a mapping from the es7 or es8 folder of Canal's adapter, or a river.toml")
}

func readText(path string) (string, error) {
	data, err := textfile.Read(path)
	if err != nil {
		return "", err
	}
	return textfile.Decode(data)
}

func mistake(format string, args ...any) model.Cause { return model.Mistake("--from", format, args...) }
