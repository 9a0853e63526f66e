package draft

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/schema"
)

var (
	camelHump = regexp.MustCompile(`([a-z0-9])([A-Z])|([A-Z])([A-Z][a-z])`)
	secret    = regexp.MustCompile(`passw(or)?d|pass(phrase|hash|code)|(token|secret)s?(_|\d|$|key)|` +
		`(^|_)(pass|pwd?|pin|salt|t?otp|credential|cvv|cvc|ssn|card_?number|(recovery|reset|verification)_?code|` +
		`(api|private|access|auth|license|encryption|signing|session|activation)_?key)s?(_|\d|$)`)
	sessions   = regexp.MustCompile(`(^|_)sessions?$`)
	changeTime = regexp.MustCompile(`^(last_|gmt_|date_)?(updated?|modified|modify|changed)(_at|_on|_time|_date)?$|^[mu]time$`)
	softDelete = regexp.MustCompile(`^(is_)?(deleted?|del|removed)(_at|_on|_time|_flag)?$`)
	position   = regexp.MustCompile(`^(position|sort|sort_order|display_order|order|ordering|rank|seq|sequence)$`)
	idSuffix   = regexp.MustCompile(`(_(?i:id|code|key|fk)|Id|ID)$`)

	reservedOrderNames = []string{"order", "rank"}
)

// snake spells passwordHash as password_hash.
func snake(name string) string {
	return strings.ToLower(strings.NewReplacer(" ", "_", "-", "_").Replace(camelHump.ReplaceAllString(name, "${1}${3}_${2}${4}")))
}

func looksSecret(name string) bool { return secret.MatchString(snake(name)) }

// holdsSecrets is whether a table's every row is likely to be one.
func holdsSecrets(t *schema.Table) bool {
	return looksSecret(t.Name.Table) || sessions.MatchString(snake(t.Name.Table))
}

// The cluster's own fields, which a document may not have.
var metadataFields = []string{"_id", "_index", "_source", "_routing", "_version", "_seq_no", "_type", "_field_names", "_ignored", "_doc_count", "_tier"}

// unmappableColumns are named like the cluster's own fields, or like a field inside another column.
func unmappableColumns(t *schema.Table, root bool) (names []string) {
	for _, c := range t.Columns {
		outer, _, dotted := strings.Cut(c.Name, ".")
		if root && slices.Contains(metadataFields, c.Name) || dotted && t.Column(outer) != nil {
			names = append(names, c.Name)
		}
	}
	return names
}

func secretColumns(t *schema.Table) (names []string) {
	for _, c := range t.Columns {
		if looksSecret(c.Name) && !c.TellsTime() {
			names = append(names, c.Name)
		}
	}
	return names
}

func firstColumn(t *schema.Table, matches ...func(*schema.Column) bool) *schema.Column {
	for _, match := range matches {
		if i := slices.IndexFunc(t.Columns, match); i >= 0 {
			return t.Columns[i]
		}
	}
	return nil
}

// cursorColumn returns the column that tells when a row was changed, or nil.
func cursorColumn(t *schema.Table) *schema.Column {
	return firstColumn(t,
		func(c *schema.Column) bool { return c.TellsTime() && strings.EqualFold(c.Name, "updated_at") },
		func(c *schema.Column) bool { return c.AutoUpdates },
		func(c *schema.Column) bool { return c.TellsTime() && changeTime.MatchString(snake(c.Name)) })
}

func orderColumn(t *schema.Table) *schema.Column {
	return firstColumn(t, func(c *schema.Column) bool { return c.Kind == schema.Integer && position.MatchString(snake(c.Name)) })
}

// notDeleted returns SQL that leaves out soft-deleted rows, or "".
func notDeleted(t *schema.Table) string {
	c := firstColumn(t, func(c *schema.Column) bool {
		return softDelete.MatchString(snake(c.Name)) && (c.TellsTime() && c.Nullable || c.Kind == schema.Integer || c.Kind == schema.Bit)
	})
	if c == nil {
		return ""
	}
	switch name := c.Name; {
	case strings.EqualFold(name, "delete") || strings.ContainsAny(name, " -"):
		return "NOT COALESCE(" + conn.Identifier(name) + ", 0)"
	case c.TellsTime():
		return name + " IS NULL"
	case c.Nullable:
		return "COALESCE(" + name + ", 0) = 0"
	default:
		return name + " = 0"
	}
}

// roleOf names the row that a foreign key refers to: brand for brand_id.
func roleOf(fk schema.ForeignKey) string {
	if len(fk.Columns) != 1 {
		return fk.Parent.Table
	}
	return idSuffix.ReplaceAllString(fk.Columns[0].Name, "")
}

// isLink is whether the table only pairs the rows of two others.
func isLink(t *schema.Table) bool {
	if len(t.ForeignKeys) != 2 {
		return false
	}
	keys := slices.Concat(t.ForeignKeys[0].Columns, t.ForeignKeys[1].Columns)
	return !slices.ContainsFunc(t.Columns, func(c *schema.Column) bool {
		surrogate := len(t.Key) == 1 && t.Key[0] == c
		return !slices.Contains(keys, c) && !surrogate && !c.TellsTime() && c != orderColumn(t)
	})
}
