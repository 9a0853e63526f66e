package config

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
)

// A URL that is copied from the application says how that reads times and SQL. To pass over
// such a parameter would give other values than the application sees.

var (
	// sessionVariables change what an expression means. The keys are folded.
	sessionVariables = map[string]string{
		"blockencryptionmode": "block_encryption_mode", "defaultweekformat": "default_week_format", "sqlmode": "sql_mode",
		"divprecisionincrement": "div_precision_increment", "lctimenames": "lc_time_names",
		"collation": collationVariable, "collationconnection": collationVariable, "connectioncollation": collationVariable,
	}
	zoneParameters = []string{"connectiontimezone", "loc", "servertimezone", "timezone"}

	assignment    = regexp.MustCompile(`(?i)^\s*(?:SET\s+)?(?:SESSION\s+|@@session\.|@@)?(\w+)\s*=\s*('[^']*'|"[^"]*"|[\w+:/.-]+)\s*(?:[,;]|$)`)
	variableValue = regexp.MustCompile(`^[\w,-]*$`)
	javaOffset    = regexp.MustCompile(`^(?:GMT|UTC)?([-+])(\d\d?):?(\d\d)?$`)
	utf8Collation = regexp.MustCompile(`^utf8(?:mb[34])?_`)
)

const collationVariable = "collation_connection"

// unpackAssignments makes a parameter of each variable in those that list several.
func (t mysqlTarget) unpackAssignments(v *value) {
	for _, list := range []string{"initcommand", "initsql", "sessionvariables"} {
		for rest := t.take(list); strings.TrimSpace(rest) != ""; {
			found := assignment.FindStringSubmatch(rest)
			if found == nil {
				v.fail("its parameter %s could change values, and is not a list of plain assignments; write it like sql_mode='ANSI',time_zone='+08:00', or take it out", list)
				break
			}
			name := fold(found[1])
			if other, given := t.parameters[name]; given && unquoted(other) != unquoted(found[2]) {
				v.fail("it sets %s twice; keep one", found[1])
			}
			t.parameters[name], rest = found[2], rest[len(found[0]):]
		}
	}
}

func unquoted(text string) string { return strings.Trim(text, `'"`) }

// variables returns the session variables that the URL sets, or nil.
func (t mysqlTarget) variables(v *value) (variables map[string]string) {
	for _, parameter := range slices.Sorted(maps.Keys(sessionVariables)) {
		if _, given := t.parameters[parameter]; !given {
			continue
		}
		name, text := sessionVariables[parameter], unquoted(t.take(parameter))
		switch {
		case strings.EqualFold(text, "DEFAULT"):
			continue
		case !variableValue.MatchString(text):
			v.fail("its %s is not a plain value; write the value out, or take the parameter out", name)
		case name == collationVariable && !utf8Collation.MatchString(text):
			v.fail("its collation is not one of UTF-8, in which SQL is sent; give one of utf8mb4, or take the parameter out")
		case name == collationVariable:
			text = utf8Collation.ReplaceAllString(text, "utf8mb4_")
		}
		if variables == nil {
			variables = map[string]string{}
		}
		variables[name] = text
	}
	return variables
}

// zone returns the zone that the key time_zone and the URL's parameters agree on, or nil if none names one.
func (t mysqlTarget) zone(v, key *value) *time.Location {
	zone, source := readZone(key), key.path
	var unknown string
	for _, parameter := range zoneParameters {
		text := unquoted(t.take(parameter))
		if offset := javaOffset.FindStringSubmatch(text); offset != nil {
			text = strings.TrimSuffix(offset[1]+offset[2]+":"+offset[3], ":")
		} else if text == "Z" {
			text = "UTC"
		}
		switch named, known := ParseZone(text); {
		case text == "" || slices.Contains([]string{"server", "default"}, strings.ToLower(text)):
		case !known: // such as Local, which is the zone of the application's host
			unknown = parameter + "=" + text
		case zone == nil:
			zone, source = named, "its parameter "+parameter
		case !sameClocks(zone, named):
			v.fail("its parameter %s says that times are in %s, and %s says %s; keep the one that DATETIME columns are in", parameter, named, source, zone)
		}
	}
	if unknown != "" && zone == nil {
		v.fail("its parameter %s does not say which zone DATETIME columns are in; put a name such as Asia/Shanghai there, or set mysql.time_zone", unknown)
	}
	return zone
}

// sameClocks reports whether two zones have had one offset in recent years, as Asia/Shanghai and +08:00 have.
func sameClocks(x, y *time.Location) bool {
	for at := time.Date(2020, time.January, 1, 0, 0, 0, 0, time.UTC); at.Year() < 2030; at = at.AddDate(0, 0, 7) {
		_, first := at.In(x).Zone()
		if _, second := at.In(y).Zone(); first != second {
			return false
		}
	}
	return true
}
