// Package changes tells how two definitions differ, and whether that takes a rebuild.
package changes

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/variables"
)

// dynamic are the settings that an open index takes and that change no document. One
// that ends in a dot is a prefix. Any other takes a rebuild, which is right for all.
var dynamic = []string{
	"number_of_replicas", "auto_expand_replicas", "refresh_interval", "search.idle.after", "gc_deletes", "hidden", "priority",
	"max_result_window", "max_inner_result_window", "max_rescore_window", "max_docvalue_fields_search", "max_script_fields",
	"max_refresh_listeners", "max_terms_count", "max_regex_length", "max_slices_per_scroll",
	"analyze.max_token_count", "highlight.max_analyzed_offset", "query.default_field", "requests.cache.enable",
	"mapping.total_fields.limit", "mapping.depth.limit", "mapping.nested_fields.limit", "mapping.nested_objects.limit",
	"translog.durability", "translog.flush_threshold_size", "write.wait_for_active_shards", "unassigned.node_left.delayed_timeout",
	"lifecycle.name", "knn.algo_param.ef_search",
	"routing.allocation.", "routing.rebalance.", "search.slowlog.", "indexing.slowlog.", "merge.policy.", "merge.scheduler.",
}

// Dynamic reports whether a setting, by its dotted name, can be changed in place.
func Dynamic(setting string) bool {
	setting = strings.TrimPrefix(setting, "index.")
	return slices.ContainsFunc(dynamic, func(known string) bool {
		return setting == known || strings.HasSuffix(known, ".") && strings.HasPrefix(setting, known)
	})
}

// NeedRebuild reports whether an index that was built by one definition cannot be changed to the other.
func NeedRebuild(from, to model.Definition) bool {
	return slices.ContainsFunc(Between(from, to), func(c model.KeyChange) bool { return !c.InPlace })
}

// separator keeps a name with a dot in it apart from a path.
const separator = "\x00"

// Between returns the keys that differ, in order.
func Between(from, to model.Definition) (changes []model.KeyChange) {
	before, after := leavesOf(from), leavesOf(to)
	either := maps.Clone(before)
	maps.Copy(either, after)
	for _, path := range slices.Sorted(maps.Keys(either)) {
		if before[path] == after[path] {
			continue
		}
		top, rest, _ := strings.Cut(path, separator)
		shown := before[path]
		if shown != "" && variables.HasReference(after[path]) && !variables.HasReference(shown) {
			shown = `"[hidden]"` // an earlier release stored it with the variable's value
		}
		changes = append(changes, model.KeyChange{
			Key: strings.ReplaceAll(path, separator, "."), From: shown, To: after[path],
			InPlace: top == "for_each" || top == "aliases" || top == "unverified" || top == "settings" && Dynamic(rest) ||
				top == "embeddings" && strings.HasSuffix(rest, separator+"embedder") && before[path] != "" && after[path] != "" || showsTheSame(from, path, before[path], after[path]),
		})
	}
	return changes
}

// selectionKey matches the path of columns or exclude, at the root or in an include.
var selectionKey = regexp.MustCompile(`^((?:include\x00[^\x00]+\x00)*)(columns|exclude)$`)

// showsTheSame reports a change that only says what is to become of columns that the generation was not built with.
func showsTheSame(built model.Definition, path, before, after string) bool {
	match := selectionKey.FindStringSubmatch(path)
	if match == nil {
		return false
	}
	if match[2] == "columns" {
		return before+after == `["`+model.EveryColumn+`"]`
	}
	include := strings.ReplaceAll(strings.TrimPrefix(strings.TrimSuffix(match[1], separator), "include"+separator), separator+"include"+separator, ".")
	kept, known := built.KeptColumns.Find(0, include)
	var was, now []string
	if !known || json.Unmarshal([]byte(cmp.Or(before, "[]")), &was) != nil || json.Unmarshal([]byte(after), &now) != nil {
		return false
	}
	return !slices.ContainsFunc(was, func(name string) bool { return !slices.Contains(now, name) }) &&
		!slices.ContainsFunc(now, func(name string) bool { return kept.Has(name) && !slices.Contains(was, name) })
}

// leaves holds JSON text by path.
type leaves map[string]string

func leavesOf(d model.Definition) leaves {
	d.KeptColumns, d.Bookkeeping = nil, "" // no configuration has them
	text, err := json.Marshal(d)
	if err != nil { // a program made it, with raw JSON that is not valid
		return leaves{"definition": err.Error()}
	}
	l := leaves{}
	l.add(nil, text)
	return l
}

func (l leaves) add(path []string, value json.RawMessage) {
	var members map[string]json.RawMessage
	isAlias := len(path) == 2 && path[0] == "aliases"
	if !isAlias && bytes.HasPrefix(value, []byte("{")) && json.Unmarshal(value, &members) == nil && len(members) > 0 {
		for name, member := range members {
			l.add(append(slices.Clip(path), name), member)
		}
		return
	}
	if path[0] == "settings" { // the engine reads every spelling of a name alike
		path = []string{path[0], strings.TrimPrefix(strings.Join(path[1:], "."), "index.")}
	}
	l[strings.Join(path, separator)] = unescapeHTML.Replace(string(value))
}

// unescapeHTML undoes what json.Marshal does to the operators of SQL. An escaped backslash is passed over whole.
var unescapeHTML = strings.NewReplacer(`\\`, `\\`, `\u003c`, "<", `\u003e`, ">", `\u0026`, "&")
