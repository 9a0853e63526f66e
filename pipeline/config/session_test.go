package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestTheURLSetsTheZoneAndTheSession(t *testing.T) {
	for parameters, want := range map[string]string{
		"serverTimezone=UTC":                                          "UTC map[]",
		"serverTimezone=GMT%2B8":                                      "+08:00 map[]",
		"connectionTimeZone=America/Chicago":                          "America/Chicago map[]",
		"timezone=Z":                                                  "UTC map[]",
		"loc=Asia%2FShanghai&time_zone=%27%2B08%3A00%27":              "Asia/Shanghai map[]",
		"loc=Local\n  time_zone: Europe/Oslo":                         "Europe/Oslo map[]",
		"serverTimezone=Asia/Shanghai\n  time_zone: '+08:00'":         "+08:00 map[]",
		"sessionVariables=sql_mode='ANSI,ORACLE',time_zone='-03:30'":  "-03:30 map[sql_mode:ANSI,ORACLE]",
		"init_command=SET lc_time_names = 'de_DE'; SET time_zone=UTC": "UTC map[lc_time_names:de_DE]",
		"loc=UTC&sql_mode=''&collation=utf8_bin":                      "UTC map[collation_connection:utf8mb4_bin sql_mode:]",
	} {
		c := mustParse(t, complete("mysql:\n  url: mysql://u@db/shop?"+parameters))
		if got := fmt.Sprint(c.MySQL.TimeZone, " ", c.MySQL.SessionVariables); got != want || c.MySQL.TimeZone == nil || c.Notices != nil {
			t.Errorf("%s gave %s and %q, want %s", parameters, got, c.Notices, want)
		}
	}
	if zone := mustParse(t, complete("mysql:\n  url: mysql://u@db/shop?connectionTimeZone=SERVER")).MySQL.TimeZone; zone != nil {
		t.Errorf("SERVER gave the zone %s", zone)
	}
}

func TestAURLThatLeavesValuesInDoubtIsRefused(t *testing.T) {
	for parameters, want := range map[string]string{
		"serverTimezone=UTC\n  time_zone: '+08:00'":            "times are in UTC, and mysql.time_zone says +08:00",
		"loc=Europe/Berlin&time_zone='%2B01:00'":               "its parameter loc says Europe/Berlin",
		"loc=Local":                                            "does not say which zone",
		"serverTimezone=CTT":                                   "does not say which zone",
		"time_zone=UTC&sessionVariables=time_zone='+8:00'":     "sets time_zone twice",
		"sessionVariables=sql_mode=CONCAT(%40%40sql_mode,'x')": "not a list of plain assignments",
		"sql_mode=CONCAT(%40%40sql_mode,'x')":                  "not a plain value",
		"collation=latin1_bin":                                 "not one of UTF-8",
	} {
		if _, err := Parse([]byte(complete("mysql:\n  url: mysql://u@db/shop?" + parameters))); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", parameters, err, want)
		}
	}
}
