package rig

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Document is YAML of any shape: the harness must not depend on the product's own
// configuration types.
type Document = map[string]any

// Configure writes tidemark.yaml: the rig's addresses, with text laid over them. A
// null removes a key. Each index's name is made the rig's own, as by alias.
func (r *Rig) Configure(text string) {
	r.Helper()
	config := Document{
		"name":          r.ID,
		"mysql":         Document{"url": r.MySQLURL, "time_zone": "UTC"},
		"elasticsearch": Document{"url": r.SearchURL},
		"http":          Document{"listen": "off"},
		// The audit would repair a missed change before the case could see it.
		"verify": Document{"interval": 0},
	}
	if r.Broker != "" {
		config["kafka"] = Document{"brokers": []string{r.Broker}}
	}
	if strings.Contains(text, "${MODEL_URL}") {
		r.Model()
	}
	var own Document
	r.Must(yaml.Unmarshal([]byte(text), &own))
	if indexes, ok := own["indexes"].(Document); ok {
		renamed := Document{}
		for name, definition := range indexes {
			renamed[r.Alias(name)] = definition
		}
		own["indexes"] = renamed
	}
	Overlay(config, own)
	out, err := yaml.Marshal(config)
	r.Must(err)
	r.SaveConfig(string(out))
}

func (r *Rig) SaveConfig(text string) {
	r.Helper()
	r.Must(os.WriteFile(filepath.Join(r.CLI.Dir, "tidemark.yaml"), []byte(text), 0o600))
}

func (r *Rig) Configuref(format string, args ...any) {
	r.Helper()
	r.Configure(fmt.Sprintf(format, args...))
}

func Overlay(base, over Document) {
	for key, value := range over {
		baseSection, inBase := base[key].(Document)
		section, isSection := value.(Document)
		switch {
		case value == nil:
			delete(base, key)
		case inBase && isSection:
			Overlay(baseSection, section)
		default:
			base[key] = value
		}
	}
}

func (r *Rig) ConfigureServers(us *Rig, rest string) {
	r.Configuref("mysql: {url: null, servers: {eu: %q, us: %q}}\n%s", r.MySQLURL, us.MySQLURL, rest)
}
