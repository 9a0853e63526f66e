package dateformat

import "strings"

const optionalTime = "yyyy[-MM[-dd['T'HH[:mm[:ss[.S]]][XXX]]]]"

// named holds the engines' built-in formats, by their names in lower case and
// without "strict" or underscores. Here S stands for a fraction of any length.
// Those that are left out read no text that is written here.
var named = map[string]string{
	"dateoptionaltime":             optionalTime,
	"dateoptionaltimenanos":        optionalTime,
	"iso8601":                      optionalTime,
	"rfc3339lenient":               optionalTime,
	"date":                         "yyyy-MM-dd",
	"yearmonthday":                 "yyyy-MM-dd",
	"yearmonth":                    "yyyy-MM",
	"year":                         "y",
	"weekyear":                     "Y",
	"datetime":                     "yyyy-MM-dd'T'HH:mm:ss.SXXX",
	"strictdatetime":               "yyyy-MM-dd'T'HH:mm:ss[.S]XXX",
	"datetimenomillis":             "yyyy-MM-dd'T'HH:mm:ssXXX",
	"datehour":                     "yyyy-MM-dd'T'HH",
	"datehourminute":               "yyyy-MM-dd'T'HH:mm",
	"datehourminutesecond":         "yyyy-MM-dd'T'HH:mm:ss",
	"datehourminutesecondfraction": "yyyy-MM-dd'T'HH:mm:ss.S",
	"datehourminutesecondmillis":   "yyyy-MM-dd'T'HH:mm:ss.SSS",
	"basicdate":                    "yyyyMMdd",
	"basicdatetime":                "yyyyMMdd'T'HHmmss.SXX",
	"basicdatetimenomillis":        "yyyyMMdd'T'HHmmssXX",
	"ordinaldate":                  "yyyy-DDD",
	"ordinaldatetime":              "yyyy-DDD'T'HH:mm:ss.SXXX",
	"ordinaldatetimenomillis":      "yyyy-DDD'T'HH:mm:ssXXX",
	"basicordinaldate":             "yyyyDDD",
	"basicordinaldatetime":         "yyyyDDD'T'HHmmss.SXX",
	"basicordinaldatetimenomillis": "yyyyDDD'T'HHmmssXX",
}

func parse(name string) format {
	plain := strings.ToLower(strings.ReplaceAll(name, "_", ""))
	switch plain {
	case "epochsecond":
		return epoch{}
	case "epochmillis":
		return epoch{unit: millis}
	}
	for _, key := range []string{plain, strings.TrimPrefix(plain, "strict")} {
		if text, ok := named[key]; ok {
			return parsePattern(text, true)
		}
	}
	return parsePattern(name, false)
}

// iso8601 is how a value is written for a field that names no format.
func iso8601(precision Precision) format {
	switch precision {
	case Days:
		return parsePattern("yyyy-MM-dd", false)
	case 0:
		return parsePattern("yyyy-MM-dd'T'HH:mm:ssX", false)
	default:
		return parsePattern("yyyy-MM-dd'T'HH:mm:ss."+strings.Repeat("S", int(precision))+"X", false)
	}
}
