package shard

import (
	"context"
	"fmt"
	"hash/crc32"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/tablepattern"
	"github.com/tidemark/tidemark/source/internal/docid"
	"github.com/tidemark/tidemark/source/internal/schema"
)

// source is one kind of row of an index.
type source struct {
	model.Definition
	// number counts from 1, or is zero for a definition without sources.
	number int
	// alias is its place under indexes in the configuration.
	alias string
	// patterns are its Tables, by whether the server ignores the case of names.
	patterns map[bool][]tablepattern.Pattern
}

func (s *source) compile() error {
	s.patterns = map[bool][]tablepattern.Pattern{}
	for _, folds := range []bool{false, true} {
		for _, entry := range s.Tables {
			pattern, err := tablepattern.Compile(entry, folds)
			if err != nil {
				return model.AtKey("indexes."+s.alias+".tables", err)
			}
			s.patterns[folds] = append(s.patterns[folds], pattern)
		}
	}
	return nil
}

// find returns the shards on the servers that are up, and notes a gap for each that is down.
func (p *shards) find(ctx context.Context) (found []model.Shard, _ error) {
	if first := p.sources[0]; p.servers[0].Name == "" && first.number == 0 && len(first.Tables) == 0 {
		return []model.Shard{{}}, nil
	}
	for _, s := range p.sources {
		for _, name := range s.Servers {
			if p.server(name).Name == "" && !p.servers[0].Alone {
				return nil, model.Mistake("indexes."+s.alias+".servers", "mysql.servers has no %q", name).Fix("put it back, or rebuild the index without it")
			}
		}
		unmatched := slices.Clone(s.Tables)
		for _, server := range p.servers {
			whole := model.Shard{Server: server.Name, Source: s.number}
			switch {
			case len(s.Servers) > 0 && !slices.Contains(s.Servers, server.Name):
			case server.Down:
				gap := p.placeholderShard(whole)
				gap.down, p.gaps, unmatched = true, append(p.gaps, gap), nil
			case len(s.Tables) == 0:
				whole.Database = server.Server.Database
				found = append(found, whole)
			default:
				tables, matched, err := s.match(ctx, server)
				if err != nil {
					return nil, err
				}
				found = append(found, tables...)
				unmatched = slices.DeleteFunc(unmatched, func(entry string) bool { return slices.Contains(matched, entry) })
			}
		}
		for _, entry := range unmatched {
			p.unmatched = append(p.unmatched, model.NewFinding(model.Warning, "indexes."+s.alias+".tables", entry+" matches no table that the user can see",
				`check the grants, and that it covers whole names; with \. in it, it covers the database's name too`))
		}
	}
	return found, nil
}

// match returns the source's shards on a server, and the entries that found some.
func (s source) match(ctx context.Context, server Server) (found []model.Shard, matched []string, _ error) {
	seen := map[schema.Name]bool{}
	for _, pattern := range s.patterns[server.Server.FoldsNames] {
		tables, err := server.Catalog.Matching(ctx, pattern)
		if err != nil {
			return nil, nil, err
		}
		if len(tables) > 0 {
			matched = append(matched, pattern.String())
		}
		for _, name := range tables {
			if !seen[name] {
				seen[name], found = true, append(found, model.Shard{Server: server.Name, Database: name.Database, Table: name.Table, Source: s.number})
			}
		}
	}
	return found, matched, nil
}

// variables returns what is known of the names that a shard's templates may use, and whether a pattern matches it.
func (s source) variables(of model.Shard, on Server) (variables map[string]string, matches bool) {
	variables = map[string]string{}
	for i := 0; i < len(s.Tables) && of.Table != "" && on.Server != nil && !matches; i++ {
		var groups map[string]string
		groups, matches = s.patterns[on.Server.FoldsNames][i].Match(of.Database, of.Table, on.Catalog.Canonical(schema.Name{Database: on.Server.Database}).Database)
		maps.Copy(variables, groups)
	}
	for name, value := range map[string]string{"_server": of.Server, "_database": of.Database, "_table": of.Table} {
		if value != "" {
			variables[name] = value
		}
	}
	maps.Copy(variables, s.Values)
	return variables, matches
}

// family is short, since checkpoints hold it.
func (s source) family() string {
	return fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(strings.Join(s.Tables, "\n"))))
}

// placeholderShard returns a shard that knows its ids only by the text of their template.
func (p *shards) placeholderShard(of model.Shard) *shard {
	of.Shape = ""
	s, source := &shard{Shard: of, name: of.Name()}, p.source(of)
	variables, _ := source.variables(of, p.server(of.Server))
	texts := []string{""}
	parts, err := docid.Parse(source.ID, func(name string) ([]docid.Part, error) {
		if text, known := variables[name]; known {
			return []docid.Part{{Text: text}}, nil
		}
		return []docid.Part{{Column: &schema.Column{}}}, nil
	})
	if err != nil { // there is no template, so any id will do
		texts = append(texts, "")
	}
	for _, part := range parts {
		texts[len(texts)-1] += part.Text
		if part.Column != nil {
			texts = append(texts, "")
		}
	}
	s.outline = docid.Outline{Prefix: texts[0], Suffix: texts[len(texts)-1]}
	texts = lists.Map(texts, func(text string) string { return regexp.QuoteMeta(strings.ToValidUTF8(text, "")) })
	s.idPattern = regexp.MustCompile("(?s)^" + strings.Join(texts, ".*") + "$")
	return s
}
