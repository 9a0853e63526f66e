package draft

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/schema"
)

var (
	camelHump = regexp.MustCompile(`([a-z0-9])([A-Z])|([A-Z])([A-Z][a-z])`)
	secret    = regexp.MustCompile(`passw(or)?d|pass(phrase|hash|code)|(token|secret)s?(_|\d|$|key)|` +
		`(^|_)(pass|pwd?|pin|salt|t?otp|credential|cvv|cvc|ssn|card_?number|(recovery|reset|verification)_?code|` +
		`(api|private|access|auth|license|encryption|signing|session|activation)_?key)s?(_|\d|$)`)
	sessions   = regexp.MustCompile(`(^|_)sessions?$`)
	accounts   = regexp.MustCompile(`(^|_)(user|account|customer|member|admin)s?$`)
	changeTime = regexp.MustCompile(`^(last_|gmt_|date_|post_)?(updated?|modified|modify|changed)(_at|_on|_time|_date)?$|^[mu]time$`)
	softDelete = regexp.MustCompile(`^(is_)?(deleted?|del|removed)(_at|_on|_time|_flag)?$`)
	position   = regexp.MustCompile(`^(position|sort|sort_order|display_order|order|ordering|rank|seq|sequence|(term|menu)_order|order_column)$`)
	idAffix    = regexp.MustCompile(`(_(?i:id|uuid|code|key|fk)|Id|ID)$|^(?i:id|fk)_`)
	label      = regexp.MustCompile(`(^|_)(name|title|label)$`)
	keyName    = regexp.MustCompile(`^(\w+_)?key$|^((meta|option|attribute|property|setting)_)?name$|^attribute$`)
	valueName  = regexp.MustCompile(`^(\w+_)?value$`)
	uuidName   = regexp.MustCompile(`(^|_)(id|uuid|guid)$`)
	plainName  = regexp.MustCompile(`^[A-Za-z_]\w*$`)

	// reserved are the words of SQL that the patterns above match.
	reserved = []string{"order", "rank", "delete"}
)

// snake writes passwordHash as password_hash.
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

func secretColumns(t *schema.Table) []string {
	secrets := lists.Filter(t.Columns, func(c *schema.Column) bool { return looksSecret(c.Name) && !c.TellsTime() })
	return lists.Map(secrets, func(c *schema.Column) string { return c.Name })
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
	switch name := sqlName(c.Name); {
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
	return idAffix.ReplaceAllString(fk.Columns[0].Name, "")
}

// holdsOnly is whether the table has nothing but these columns, a key of its own, times and an order.
func holdsOnly(t *schema.Table, columns schema.Key) bool {
	return !slices.ContainsFunc(t.Columns, func(c *schema.Column) bool {
		surrogate := len(t.Key) == 1 && t.Key[0] == c
		return !slices.Contains(columns, c) && !surrogate && !c.TellsTime() && c != orderColumn(t)
	})
}

// keyAndValue returns the columns of a table that only gives its owner named values, or nil.
func keyAndValue(t *schema.Table, owner schema.Key) (key, value *schema.Column) {
	key = firstColumn(t, func(c *schema.Column) bool { return c.Kind == schema.Text && keyName.MatchString(snake(c.Name)) })
	value = firstColumn(t, func(c *schema.Column) bool { return valueName.MatchString(snake(c.Name)) })
	if key == nil || value == nil || !holdsOnly(t, append(slices.Clip(owner), key, value)) {
		return nil, nil
	}
	return key, value
}

func labelColumn(t *schema.Table) *schema.Column {
	return firstColumn(t, func(c *schema.Column) bool {
		return c.Kind == schema.Text && label.MatchString(snake(c.Name)) && !looksSecret(c.Name)
	})
}

// uuidColumns returns the BINARY(16) ids that a document shows. No names stand for all columns.
func uuidColumns(t *schema.Table, shown []string) (names []string) {
	hidden := slices.Concat(secretColumns(t), unmappableColumns(t, true))
	for _, c := range t.Columns {
		isID := uuidName.MatchString(snake(c.Name)) || slices.ContainsFunc(t.ForeignKeys, func(fk schema.ForeignKey) bool { return slices.Contains(fk.Columns, c) })
		if c.Type == "binary(16)" && isID && !c.Invisible && !slices.Contains(hidden, c.Name) && (shown == nil || slices.Contains(shown, c.Name)) {
			names = append(names, c.Name)
		}
	}
	return names
}

// orderOf returns SQL for the order that a table gives its rows, or "".
func orderOf(t *schema.Table) string {
	if c := orderColumn(t); c != nil {
		return sqlName(c.Name)
	}
	return ""
}

// sqlName quotes a name only if it must, since the user will read it.
func sqlName(name string) string {
	if plainName.MatchString(name) && !slices.Contains(reserved, strings.ToLower(name)) {
		return name
	}
	return conn.Identifier(name)
}

// sqlText is a literal for Tidemark's sessions, in which a backslash always escapes.
func sqlText(text string) string {
	return "'" + strings.NewReplacer(`\`, `\\`, "'", "''").Replace(text) + "'"
}
