package statements

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/bookkeeping"
	"github.com/tidemark/tidemark/internal/model"
)

// holders stands in for the engine's search by key. It finds no more than model.Match promises.
func holders(bodies map[string][]byte, search model.KeySearch) (ids []string, _ error) {
	if slices.Equal(search.Field, bookkeeping.KeysPath()) {
		search.Values = append(slices.Clip(search.Values), fmt.Sprint(bookkeeping.AnyKey))
	}
	parts, keys := search.Parts, make([][]string, len(search.Values))
	if len(parts) == 0 {
		parts = []model.KeyField{{Field: search.Field, Match: model.MatchInteger}}
	}
	for at, value := range search.Values {
		if len(search.Parts) == 0 {
			keys[at] = []string{value}
		} else if err := json.Unmarshal([]byte(value), &keys[at]); err != nil {
			return nil, err
		}
		for place, part := range parts {
			if part.Match == model.MatchFolded && !plainText(keys[at][place]) {
				return nil, fmt.Errorf("%w: a key is not plain ASCII", model.ErrNotSearchable)
			}
		}
	}
	for id, body := range bodies {
		if body == nil {
			continue
		}
		decoder := json.NewDecoder(bytes.NewReader(body))
		decoder.UseNumber()
		var document any
		if err := decoder.Decode(&document); err != nil {
			return nil, err
		}
		if slices.ContainsFunc(keys, func(key []string) bool { return holds(document, parts, key) }) {
			ids = append(ids, id)
		}
	}
	return ids, nil
}

func holds(document any, parts []model.KeyField, key []string) bool {
	for at, part := range parts {
		if !slices.ContainsFunc(valuesAt(document, part.Field), func(held string) bool { return matches(part.Match, held, key[at]) }) {
			return false
		}
	}
	return true
}

// valuesAt flattens lists, as the engine does.
func valuesAt(value any, field []string) (values []string) {
	switch value := value.(type) {
	case nil:
	case []any:
		for _, item := range value {
			values = append(values, valuesAt(item, field)...)
		}
	case map[string]any:
		if len(field) > 0 {
			return valuesAt(value[field[0]], field[1:])
		}
	default:
		if len(field) == 0 {
			return []string{fmt.Sprint(value)}
		}
	}
	return values
}

func matches(match model.Match, held, wanted string) bool {
	switch match {
	case model.MatchPadded:
		return strings.TrimRight(held, " ") == strings.TrimRight(wanted, " ")
	case model.MatchFolded:
		return !plainText(held) || strings.EqualFold(held, wanted)
	default:
		return held == wanted
	}
}

func plainText(text string) bool {
	return !strings.HasSuffix(text, " ") && !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
}
