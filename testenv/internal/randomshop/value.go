package randomshop

import (
	"fmt"
	"slices"
	"strings"
)

// form is an entry under fields.
type form struct {
	Split    string `json:"split,omitempty"`
	As       string `json:"as,omitempty"`
	TimeZone string `json:"time_zone,omitempty"`
}

// placedForm is the form of a field at a path below some value, with the type that it must be mapped as.
type placedForm struct {
	form
	path   []string
	mapped string
}

// value is a part of a document.
type value struct {
	// json is SQL that gives it as text, never NULL. MariaDB's JSON functions would not nest.
	json  string
	forms []placedForm
	// scalar is set for a number, a string or a boolean that has no form.
	scalar bool
}

type member struct {
	name string
	value
}

func object(members []member) (v value) {
	var entries []string
	for _, m := range members {
		entries = append(entries, `'"`+m.name+`":', `+m.json)
		for _, f := range m.forms {
			f.path = slices.Concat([]string{m.name}, f.path)
			v.forms = append(v.forms, f)
		}
	}
	v.json = "'{}'"
	if entries != nil {
		v.json = "CONCAT('{', " + strings.Join(entries, ", ',', ") + ", '}')"
	}
	return v
}

func plain(sql string) value {
	return value{json: "COALESCE(CONCAT(" + sql + "), 'null')", scalar: true}
}

func quoted(sql string) value { return plain("JSON_QUOTE(" + sql + ")") }

func instant(utc string) value { return quoted("DATE_FORMAT(" + utc + ", '%Y-%m-%dT%H:%i:%sZ')") }

func (v value) in(f form) value {
	v.forms, v.scalar = []placedForm{{form: f}}, false
	return v
}

// anyValue returns a column or an expression as a template, and its value.
func (g *generator) anyValue(u *use) (string, value) {
	switch g.IntN(11) {
	case 8:
		return "CONCAT('<p>', @n, '</p>&lt;')", quoted(u.sql(`CONCAT(@n, '\n<')`)).in(form{As: "plain_text"})
	case 9:
		return "CONCAT('a:1:{i:0;i:', @n, ';}')", plain(u.sql("CONCAT('[', @n, ']')")).in(form{As: "php"})
	case 10:
		return "CAST(CONVERT(@name USING utf8mb4) AS BINARY)", quoted(u.sql("@name")).in(form{As: "utf8"})
	case 0:
		const template = "CONCAT(@name, '#', @n)"
		return template, quoted(u.sql(template))
	case 1:
		const template = "COALESCE(@n, 0) + @hidden"
		return template, plain(u.sql(template))
	case 2, 3, 4:
		c := pick(g.dice, u.table.own...)
		return "@" + c.name, g.columnValue(u, c)
	}
	c := pick(g.dice, plainColumns...)
	return "@" + c.name, g.columnValue(u, c)
}

// columnValue writes a column by its type, or in one of the forms that fit it.
func (g *generator) columnValue(u *use, c column) value {
	const epoch = "TIMESTAMP'1970-01-01 00:00:00'"
	sql, formed := u.sql("@"+c.name), !g.oneIn(3)
	// CONVERT_TZ leaves a time alone if a TIMESTAMP cannot hold it.
	inUTC := func(zone string) string { return "SUBTIME(" + sql + ", '" + strings.TrimPrefix(zone, "+") + ":00')" }
	switch bytes := strings.HasPrefix(c.declared, "BINARY"); {
	case bytes && formed:
		as := pick(g.dice, "hex", "uuid", "uuid_swapped")
		return quoted(encodedBytes(sql, as)).in(form{As: as})
	case bytes:
		v := quoted("TO_BASE64(" + sql + ")")
		v.scalar = false // as a key, bytes are in hex
		return v
	case c.name == "starts" && formed && g.oneIn(3):
		return plain("TIMESTAMPDIFF(SECOND, " + epoch + ", " + inUTC(u.zone) + ")").in(form{As: "unix_time"})
	case c.name == "starts" && formed:
		return instant(inUTC("-08:00")).in(form{TimeZone: "-08:00"})
	case c.name == "starts":
		return instant(inUTC(u.zone))
	case c.name == "ends" && formed:
		return plain("1000 * UNIX_TIMESTAMP(" + sql + ")").in(form{As: "unix_millis"})
	case c.name == "ends":
		return instant(sql)
	case c.name == "seconds" && formed:
		return instant(epoch + " + INTERVAL " + sql + " SECOND").in(form{As: "unix_time"})
	case c.name == "data" && formed:
		return plain(sql).in(form{As: "json"})
	case c.name == "list" && formed && !u.keyed && g.oneIn(2):
		v := plain("CONCAT('[', " + sql + ", ']')").in(form{Split: ","})
		v.forms[0].mapped = "long"
		return v
	case c.name == "list" && formed:
		return plain(fmt.Sprintf(`IF(%s = '', '[]', CONCAT('["', REPLACE(%[1]s, ',', '","'), '"]'))`, sql)).in(form{Split: ","})
	case strings.HasPrefix(c.declared, "VARCHAR") || c.declared == "TEXT":
		return quoted(sql)
	}
	return plain(sql)
}

// encodedBytes does without BIN_TO_UUID, which MariaDB lacks.
func encodedBytes(sql, as string) string {
	hex := "LOWER(HEX(" + sql + "))"
	pieces := [][2]int{{1, 8}, {9, 4}, {13, 4}, {17, 4}, {21, 12}}
	if as == "hex" {
		return hex
	} else if as == "uuid_swapped" {
		copy(pieces, [][2]int{{9, 8}, {5, 4}, {1, 4}})
	}
	var parts []string
	for _, piece := range pieces {
		parts = append(parts, fmt.Sprintf("SUBSTRING(%s, %d, %d)", hex, piece[0], piece[1]))
	}
	return "CONCAT(" + strings.Join(parts, ", '-', ") + ")"
}
