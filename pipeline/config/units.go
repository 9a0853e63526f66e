package config

import (
	"regexp"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // a minimal container has no zone files
)

const day = 24 * time.Hour

var withDays = regexp.MustCompile(`^(\d{1,5})d(\d.*)?$`)

// ParseDuration reads a duration as Go does, and also days: 90s, 1h30m, 7d.
func ParseDuration(text string) (time.Duration, bool) {
	text = strings.ReplaceAll(text, " ", "")
	parts := withDays.FindStringSubmatch(text)
	if parts == nil {
		d, err := time.ParseDuration(text)
		return d, err == nil
	}
	days, _ := strconv.Atoi(parts[1]) // five digits at most
	d, err := time.ParseDuration(strconv.Itoa(days*24) + "h" + parts[2])
	return d, err == nil
}

func formatDuration(d time.Duration) string {
	if d > 0 && d%day == 0 {
		return strconv.Itoa(int(d/day)) + "d"
	}
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}

var (
	sizeForm  = regexp.MustCompile(`^(\d{1,12}(?:\.\d{1,2})?) *([a-z]*)$`)
	sizeUnits = map[string]float64{
		"": 1, "b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9,
		"ki": 1 << 10, "mi": 1 << 20, "gi": 1 << 30, "kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30,
	}
)

func parseSize(text string) (int64, bool) {
	parts := sizeForm.FindStringSubmatch(strings.ToLower(strings.ReplaceAll(text, "_", "")))
	if parts == nil {
		return 0, false
	}
	number, err := strconv.ParseFloat(parts[1], 64)
	unit, known := sizeUnits[parts[2]]
	return int64(min(number*unit, 1<<62)), err == nil && known
}

var zoneOffset = regexp.MustCompile(`^([-+])(0?\d|1[0-4])(?::([0-5]\d))?$`)

// ParseZone reads a zone's name, such as Asia/Shanghai, or an offset, such as +08:00.
func ParseZone(text string) (*time.Location, bool) {
	if parts := zoneOffset.FindStringSubmatch(text); parts != nil {
		hours, _ := strconv.Atoi(parts[1] + parts[2])         // the pattern admits only digits
		minutes, _ := strconv.Atoi(parts[1] + "0" + parts[3]) // likewise
		offset := hours*3600 + minutes*60
		return time.FixedZone(time.Unix(0, 0).In(time.FixedZone("", offset)).Format("-07:00"), offset), true
	}
	if strings.EqualFold(text, "UTC") {
		return time.UTC, true
	}
	// "Local" would make documents depend on the host that leads.
	zone, err := time.LoadLocation(text)
	return zone, err == nil && text != "" && text != "Local"
}
