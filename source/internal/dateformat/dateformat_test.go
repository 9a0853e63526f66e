package dateformat

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/testenv"
)

func TestMain(m *testing.M) {
	code := m.Run()
	if err := testenv.CloseShared(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

var precisions = []Precision{Days, 0, 3, 6}

// outcomes has a letter for each of the precisions: I for ISO 8601, W for written in the format, - for refused.
var outcomes = map[string]string{
	Default: "IIII", "date_optional_time": "IIII", "strict_date_optional_time_nanos": "IIII", "iso8601": "IIII",
	"epoch_second": "WWWW", "epoch_millis": "WWWW", "epoch_millis||epoch_second": "WWWW",
	"date": "I---", "strict_date": "I---", "year_month_day": "I---", "basic_date": "W---", "ordinal_date": "W---", "basic_ordinal_date": "W---",
	"date_time": "WWII", "strict_date_time": "WIII", "date_time_no_millis": "WI--", "strict_date_time_no_millis": "WI--",
	"basic_date_time": "WWWW", "basic_date_time_no_millis": "WW--", "ordinal_date_time": "WWWW", "ordinal_date_time_no_millis": "WW--",
	"basic_ordinal_date_time": "WWWW", "basic_ordinal_date_time_no_millis": "WW--",
	"date_hour": "W---", "date_hour_minute": "W---", "date_hour_minute_second": "WW--",
	"date_hour_minute_second_fraction": "WWWW", "strict_date_hour_minute_second_millis": "WWWW",
	"year": "----", "year_month": "----", "hour_minute": "----", "week_date": "----", "time": "----",

	"yyyy-MM-dd HH:mm:ss": "WW--", "8uuuu-MM-dd HH:mm:ss": "WW--", "yyyy-MM-dd HH:mm:ss.SSS": "WWWW", "yyyy-MM-dd HH:mm": "W---",
	"yyyyMMddHHmmss": "WW--", "d.M.yyyy H:m:s": "WW--", "yyyy年MM月dd日": "W---", "yyyy-MM-dd 'o''clock' HH:mm:ss": "WW--",
	"yyyy-MM-dd'T'HH:mm:ss'Z'": "WI--", "yyyy-MM-dd'T'HH:mm:ssZ": "WW--", "yyyy-MM-dd'T'HH:mm:ssxxx": "WW--",
	"yyyy-MM-dd'T'HH:mm:ssz": "WI--", "yyyy-MM-dd'T'HH:mm:ssVV": "WI--", "yyyy-MM-dd'T'HH:mm:ss[.SSS]XXX": "WIIW",
	"yyyy-MM-dd[ HH:mm:ss]": "IW--",
	"YYYY-MM-dd":            "----", "yy-MM-dd": "----", "yyyy-MM-dd hh:mm:ss": "----", "dd MMM yyyy": "----", "yyyyMd": "----", "yyyy-mm-dd": "----",

	"yyyy-MM-dd HH:mm:ss||yyyy-MM-dd||epoch_millis": "IWWW", "yyyy-MM-dd HH:mm:ss||strict_date_optional_time": "IIII",
	"dd MMM yyyy||epoch_second": "WWWW", "basic_date||epoch_second": "WWWW", "dd-MM-yyyy||yyyy-MM-dd": "I---",
	"yyyy-dd-MM||yyyy-MM-dd": "W---", "week_date||date_optional_time": "IIII",
}

func call(t *testing.T, method, url string, request, response any) {
	t.Helper()
	var body io.Reader
	if request != nil {
		text, err := json.Marshal(request)
		must(t, err)
		body = strings.NewReader(string(text))
	}
	r, err := http.NewRequest(method, url, body) //nolint:noctx // it also runs in a clean-up
	must(t, err)
	r.Header.Set("Content-Type", "application/json")
	answer, err := http.DefaultClient.Do(r)
	must(t, err)
	defer answer.Body.Close()
	text, err := io.ReadAll(answer.Body)
	must(t, err)
	if answer.StatusCode >= http.StatusMultipleChoices {
		t.Fatalf("%s %s: %s", method, url, text)
	}
	must(t, json.Unmarshal(text, response))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// The engine must read what is chosen as the right instant, and must not so read ISO 8601 where that is passed over.
func TestEngineReadsWhatIsChosen(t *testing.T) {
	engine, err := testenv.SharedSearch(t.Context())
	must(t, err)
	index := engine.URL() + "/dateformat" + strconv.FormatInt(time.Now().UnixNano(), 36)
	type field struct {
		Type    string `json:"type,omitempty"`
		Name    string `json:"field,omitempty"`
		Format  string `json:"format"`
		Lenient bool   `json:"ignore_malformed,omitempty"`
	}
	type probe struct {
		format    string
		precision Precision
		write     Writer
		read      bool
	}
	probes, properties := map[string]probe{}, map[string]field{}
	var fetched []field
	add := func(p probe) {
		name := "f" + strconv.Itoa(len(probes))
		probes[name], properties[name] = p, field{Type: "date", Format: p.format, Lenient: true}
		fetched = append(fetched, field{Name: name, Format: "epoch_millis"})
	}
	for format, want := range outcomes {
		got := ""
		for _, precision := range precisions {
			iso := writerOf(iso8601(precision), precision)
			writer, _, ok := Choose([]Mapping{{Format: format}}, precision)
			add(probe{format, precision, iso, ok && writer == nil})
			switch {
			case !ok:
				got += "-"
			case writer == nil:
				got += "I"
			default:
				got += "W"
				add(probe{format, precision, writer, true})
			}
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", format, got, want)
		}
	}
	call(t, "PUT", index, map[string]any{
		"settings": map[string]int{"max_docvalue_fields_search": 1000, "number_of_replicas": 0},
		"mappings": map[string]any{"properties": properties},
	}, &struct{}{})
	t.Cleanup(func() { call(t, "DELETE", index, nil, &struct{}{}) })

	instants := []time.Time{
		time.Date(2024, time.December, 30, 23, 30, 9, 250001000, time.UTC), time.Date(1000, time.January, 2, 0, 0, 0, 0, time.UTC),
		time.Date(1969, time.December, 31, 23, 59, 58, 750000000, time.UTC), time.Date(9999, time.December, 31, 23, 59, 59, 999000000, time.UTC),
		time.Unix(0, 0), time.Unix(2, 0), time.Unix(-2, 0), time.Unix(19990101, 0),
	}
	for id, instant := range instants {
		document := map[string]json.RawMessage{}
		for name, p := range probes {
			document[name] = p.write(nil, instant.Truncate(p.precision.unit()))
		}
		call(t, "PUT", index+"/_doc/"+strconv.Itoa(id), document, &struct{}{})
	}
	call(t, "POST", index+"/_refresh", nil, &struct{}{})
	var found struct {
		Hits struct {
			Hits []struct {
				ID     int `json:"_id,string"`
				Fields map[string][]string
			}
		}
	}
	call(t, "POST", index+"/_search", map[string]any{"docvalue_fields": fetched}, &found)
	if len(found.Hits.Hits) != len(instants) {
		t.Fatalf("found %d documents, want %d", len(found.Hits.Hits), len(instants))
	}
	for name, p := range probes {
		var wrong []string
		for _, hit := range found.Hits.Hits {
			want := instants[hit.ID].Truncate(p.precision.unit())
			if got := strings.Join(hit.Fields[name], ""); got != strconv.FormatInt(want.UnixMilli(), 10) {
				wrong = append(wrong, fmt.Sprintf("%s as %q", p.write(nil, want), got))
			}
		}
		if p.read != (wrong == nil) {
			t.Errorf("%s, precision %d: expected to be read: %t, but the engine misreads %q", p.format, p.precision, p.read, wrong)
		}
	}
}

func TestEveryMappingOfAFieldHasASay(t *testing.T) {
	const toMillis = "yyyy-MM-dd HH:mm:ss.SSS"
	for _, c := range []struct {
		mappings []Mapping
		want     string
	}{
		{[]Mapping{{Format: Default}, {Format: "epoch_millis"}}, "epoch_millis"},
		{[]Mapping{{Format: "epoch_second"}, {Format: "epoch_millis"}}, ""},
		{[]Mapping{{Format: toMillis}}, toMillis},
		{[]Mapping{{Format: toMillis, Nanos: true}}, ""},
	} {
		if _, name, ok := Choose(c.mappings, 6); name != c.want || ok != (c.want != "") {
			t.Errorf("%v: got %q, %t, want %q", c.mappings, name, ok, c.want)
		}
	}
}
