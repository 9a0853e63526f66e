package e2e

import (
	"fmt"
	"os"
	"path/filepath"

	"go.yaml.in/yaml/v3"
)

// document is YAML of any shape: the harness must not depend on the product's own
// configuration types.
type document = map[string]any

// configure writes tidemark.yaml: the rig's addresses, with text laid over them. A
// null removes a key. Each index's name is made the rig's own, as by alias.
func (r *rig) configure(text string) {
	r.Helper()
	config := document{
		"name":          r.id,
		"mysql":         document{"url": r.mysqlURL, "time_zone": "UTC"},
		"elasticsearch": document{"url": r.searchURL},
		"http":          document{"listen": "off"},
		// The audit would repair a missed change before the case could see it.
		"verify": document{"interval": 0},
	}
	if r.broker != "" {
		config["kafka"] = document{"brokers": []string{r.broker}}
	}
	var own document
	r.must(yaml.Unmarshal([]byte(text), &own))
	if indexes, ok := own["indexes"].(document); ok {
		renamed := document{}
		for name, definition := range indexes {
			renamed[r.alias(name)] = definition
		}
		own["indexes"] = renamed
	}
	overlay(config, own)
	out, err := yaml.Marshal(config)
	r.must(err)
	r.saveConfig(string(out))
}

func (r *rig) saveConfig(text string) {
	r.Helper()
	r.must(os.WriteFile(filepath.Join(r.cli.Dir, "tidemark.yaml"), []byte(text), 0o600))
}

func (r *rig) configuref(format string, args ...any) {
	r.Helper()
	r.configure(fmt.Sprintf(format, args...))
}

func overlay(base, over document) {
	for key, value := range over {
		baseSection, inBase := base[key].(document)
		section, isSection := value.(document)
		switch {
		case value == nil:
			delete(base, key)
		case inBase && isSection:
			overlay(baseSection, section)
		default:
			base[key] = value
		}
	}
}
