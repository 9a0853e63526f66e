package searchproxy

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// object is JSON of any shape, which the stand-ins edit on its way.
type object = map[string]any

var (
	// The lists follow Elastic's pages on the settings and APIs that Serverless has.
	serverlessSetting = regexp.MustCompile(`^index\.(codec|(default|final)_pipeline|hidden|mode|query\.default_field|refresh_interval|` +
		`blocks\.(read_only|read|write|metadata)|mapping\.(coerce|ignore_above|ignore_malformed|total_fields\..*)|(sort|similarity|analysis)\..*)$`)
	notServerless = regexp.MustCompile(`^/(_cluster|_nodes|_snapshot|_template)\b|/(_search_shards|_stats|_close|_open|_flush|_forcemerge)$`)
	// setsSettings matches the paths that create an index or change its settings.
	setsSettings = regexp.MustCompile(`^/[^_/][^/]*(/_settings)?$`)
)

// Serverless stands in for Elastic Serverless, in front of the engine at target. It refuses
// the settings and APIs that Serverless lacks, and shows no setting that it would refuse.
// It also refuses to pick shards, and answers 403 to any path that starts with one of forbidden.
func Serverless(target *url.URL, forbidden ...string) *httptest.Server {
	engine := httputil.NewSingleHostReverseProxy(target)
	engine.ModifyResponse = hideSettings
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		req.Header.Del("Accept-Encoding")
		refused := slices.DeleteFunc(slices.Sorted(maps.Keys(settingsOf(req))), serverlessSetting.MatchString)
		switch path, query := req.URL.Path, req.URL.Query(); {
		case slices.ContainsFunc(forbidden, func(prefix string) bool { return strings.HasPrefix(path, prefix) }):
			refuse(w, http.StatusForbidden, "security_exception", "the action is unauthorized")
		case path == "/":
			fmt.Fprint(w, `{"version": {"number": "8.11.0", "build_flavor": "serverless"}}`)
		case notServerless.MatchString(path):
			refuse(w, http.StatusGone, "api_not_available_exception",
				fmt.Sprintf("Request for uri [%s] with method [%s] exists but is not available when running in serverless mode", path, req.Method))
		case query.Has("routing") || query.Has("preference"):
			refuse(w, http.StatusBadRequest, "status_exception", "the parameter is not permitted when running in serverless mode")
		case len(refused) > 0:
			refuse(w, http.StatusBadRequest, "illegal_argument_exception",
				"Settings ["+strings.Join(refused, ",")+"] are not available when running in serverless mode")
		default:
			engine.ServeHTTP(w, req)
		}
	}))
}

// ThreeZones stands in for Amazon's Multi-AZ with standby, in front of the engine at target.
// It refuses a number of copies that three zones cannot share evenly.
func ThreeZones(target *url.URL) *httptest.Server {
	engine := httputil.NewSingleHostReverseProxy(target)
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		settings := settingsOf(req)
		replicas, expected := fmt.Sprint(settings["index.number_of_replicas"]), "total copies needs"
		if _, most, expands := strings.Cut(fmt.Sprint(settings["index.auto_expand_replicas"]), "-"); expands {
			replicas, expected = most, "max cap on auto expand"
		}
		if n, err := strconv.Atoi(replicas); err == nil && (n+1)%3 != 0 && !strings.Contains(req.URL.Path, "_simulate") {
			refuse(w, http.StatusBadRequest, "illegal_argument_exception",
				"Validation Failed: 1: expected "+expected+" to be a multiple of total awareness attributes [3];")
			return
		}
		engine.ServeHTTP(w, req)
	}))
}

func refuse(w http.ResponseWriter, status int, kind, reason string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, `{"error": {"type": %q, "reason": %q}, "status": %d}`, kind, reason, status)
}

// settingsOf returns the index settings that a request sets or tries out, by their full names.
func settingsOf(req *http.Request) object {
	rehearsal := req.URL.Path == "/_index_template/_simulate"
	if !rehearsal && (req.Method != http.MethodPut || !setsSettings.MatchString(req.URL.Path)) {
		return nil
	}
	body, err := io.ReadAll(req.Body)
	req.Body = io.NopCloser(bytes.NewReader(body))
	var settings object
	if err != nil || json.Unmarshal(body, &settings) != nil {
		return nil // the engine refuses it
	}
	if rehearsal {
		settings, _ = settings["template"].(object)
	}
	if !strings.HasSuffix(req.URL.Path, "/_settings") {
		settings, _ = settings["settings"].(object)
	}
	return settings
}

func hideSettings(res *http.Response) error {
	req := res.Request
	showsSettings := req.Method == http.MethodGet && (setsSettings.MatchString(req.URL.Path) || strings.Contains(req.URL.Path, "/_settings/")) ||
		strings.Contains(req.URL.Path, "/_simulate_index/")
	if res.StatusCode != http.StatusOK || !showsSettings {
		return nil
	}
	defer res.Body.Close()
	var answer object
	if err := json.NewDecoder(res.Body).Decode(&answer); err != nil {
		return err
	}
	for _, member := range answer {
		index, _ := member.(object)
		settings, _ := index["settings"].(object)
		keepServerless(settings, "")
	}
	body, err := json.Marshal(answer)
	res.Body, res.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	res.Header.Del("Content-Length")
	return err
}

func keepServerless(settings object, prefix string) {
	maps.DeleteFunc(settings, func(name string, value any) bool {
		if group, nested := value.(object); nested {
			keepServerless(group, prefix+name+".")
			return len(group) == 0
		}
		return !serverlessSetting.MatchString(prefix + name)
	})
}
