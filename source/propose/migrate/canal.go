package migrate

import (
	"cmp"
	"errors"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

type canalFile struct {
	Mapping *canalMapping        `yaml:"esMapping"`
	Others  map[string]yaml.Node `yaml:",inline"`
}

// Versions of the adapter differ on the underscore before index and id.
type canalMapping struct {
	Index     string `yaml:"_index"`
	BareIndex string `yaml:"index"`
	ID        string `yaml:"_id"`
	BareID    string `yaml:"id"`
	PK, SQL   string
	Upsert    string
	Skips     canalList
	ObjFields map[string]string `yaml:"objFields"`
	Relations map[string]struct{ Name, Parent string }
	Others    map[string]yaml.Node `yaml:",inline"`
}

// canalList is a list, or one value with commas between its items.
type canalList []string

// UnmarshalYAML implements yaml.Unmarshaler.
func (l *canalList) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind != yaml.ScalarNode {
		return node.Decode((*[]string)(l))
	}
	for item := range strings.SplitSeq(node.Value, ",") {
		*l = append(*l, strings.TrimSpace(item))
	}
	return nil
}

var canalMechanics = strings.Fields(`dataSourceKey outerAdapterKey groupId destination esVersion concurrent _type type commitBatch`)

func readCanal(text string) (*Setup, error) {
	s := &Setup{Tool: Canal}
	source := ""
	var size yamlSize
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		file, err := nextCanalFile(decoder, &size)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		if file.Mapping == nil {
			continue
		}
		if len(s.Indexes) == MaxSources {
			return nil, tooManySources()
		}
		x := file.Mapping.index()
		if x.Name == "" || x.SQL == "" {
			return nil, mistake("esMapping lacks _index or sql").Fix("add it")
		}
		if key := file.Others["dataSourceKey"].Value; s.Indexes == nil {
			source = key
		} else if key != source {
			x.Obstacles.Add("it has another dataSourceKey than the first mapping; give it a file of its own")
		}
		for _, key := range slices.Concat(slices.Sorted(maps.Keys(file.Others)), slices.Sorted(maps.Keys(file.Mapping.Others))) {
			if key == "etlCondition" {
				x.Notes.Omit("etlCondition, which narrowed a manual import and never filtered changes")
			} else if !slices.Contains(canalMechanics, key) {
				x.Notes.Omit("%s", key)
			}
		}
		s.Indexes = append(s.Indexes, x)
	}
	if s.Indexes == nil {
		return nil, mistake("esMapping is empty").Fix("indent its keys below it")
	}
	s.Notes.Omit("the index's mapping, by which Canal converted values. Copy it under mappings, above all its boolean, object and geo_point fields")
	return s, nil
}

// nextCanalFile returns io.EOF after the last document.
func nextCanalFile(decoder *yaml.Decoder, size *yamlSize) (file canalFile, err error) {
	var document yaml.Node
	if err = decoder.Decode(&document); err == nil {
		if err := size.measure(&document, 0); err != nil {
			return file, err
		}
		err = document.Decode(&file)
	}
	if err == nil || errors.Is(err, io.EOF) {
		return file, err
	}
	place := cmp.Or(lineNumber.FindString(err.Error()), "its start")
	if strings.Contains(err.Error(), "exceeded max depth") { // the library's own, higher limit
		return file, mistake("the file is nested more than %d deep at %s", maxDepth, place).Fix("check the brackets there")
	}
	if strings.Contains(err.Error(), "cannot unmarshal") {
		return file, mistake("%s has a value of the wrong type", place).
			Fix("give skips as names, objFields and relations as mappings, and _index, _id and sql as text")
	}
	return file, mistake("not a valid Canal mapping at %s", place).
		Fix("check the quotes and the indentation there, that the spaces are plain ones, and that no key is repeated")
}

// Canal splits by a regular expression. This matches one that is only text.
var (
	plainSeparator = regexp.MustCompile(`^([^\\.|$^*+?()\[\]{}]|\\\W|\[[^\\^\]]\])+$`)
	quotedSymbol   = regexp.MustCompile(`\\(.)|\[(.)\]`)
)

func (m *canalMapping) index() *Index {
	x := &Index{Name: cmp.Or(m.Index, m.BareIndex), SQL: literally(strings.TrimSpace(m.SQL))}
	for _, field := range slices.Sorted(maps.Keys(m.Relations)) {
		join := Join{Field: field, Relation: m.Relations[field].Name}
		if parent := m.Relations[field].Parent; parent != "" {
			join.Parent = x.aside(parent)
			x.Parent = join.Parent
		}
		x.Joins = append(x.Joins, join)
	}
	if id := cmp.Or(m.ID, m.BareID); id != "" {
		x.step(Rename, id, Unwritten+id)
		x.ID = reference(Unwritten + id)
	} else if m.PK != "" {
		x.ID = x.aside(m.PK)
		x.Notes.Add("With pk and no _id, Canal left the ids to the cluster. They are now the values of %s.", m.PK)
	}
	for _, field := range slices.Sorted(maps.Keys(m.ObjFields)) {
		separator, array := strings.CutPrefix(m.ObjFields[field], "array:")
		separator = strings.TrimSpace(separator)
		switch {
		case array && plainSeparator.MatchString(separator):
			x.step(Split, field, quotedSymbol.ReplaceAllString(separator, "$1$2"))
		case strings.HasPrefix(m.ObjFields[field], "object"):
			x.step(ParseJSON, field, "")
		default:
			x.Notes.Omit("objFields.%s, which is neither object nor an array with plain text for a separator", field)
		}
	}
	for _, field := range m.Skips {
		x.step(Remove, field, "")
	}
	if slices.Contains([]string{"true", "yes", "on", "1"}, strings.ToLower(m.Upsert)) {
		x.Notes.Omit(upsert)
	}
	return x
}

const upsert = "updating in place. Documents are written whole, so fields that another program adds are lost"
