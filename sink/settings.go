package sink

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"
)

const gcDeletes = "index.gc_deletes"

// deleteMemory is how long an index remembers the version of a delete. It must
// outlast a lease and a request in flight, but the engine keeps every delete of
// that time on its heap, so it is minutes and not hours.
func (c *Client) deleteMemory() json.RawMessage {
	return quoted(fmt.Sprintf("%ds", max(5*time.Minute, 4*c.timeout)/time.Second))
}

// flatSettings gives each of the user's settings its full dotted name.
func flatSettings(user json.RawMessage) (object, error) {
	flat := object{}
	if len(user) == 0 {
		return flat, nil
	}
	return flat, flat.addSettings("", user)
}

func (o object) addSettings(prefix string, group json.RawMessage) error {
	var members object
	if json.Unmarshal(group, &members) != nil {
		return errors.New("it must be an object, such as {number_of_shards: 1}")
	}
	for name, value := range members {
		if bytes.HasPrefix(value, []byte("{")) {
			if err := o.addSettings(prefix+name+".", value); err != nil {
				return err
			}
			continue
		}
		key := "index." + strings.TrimPrefix(prefix+name, "index.")
		if _, twice := o[key]; twice {
			return fmt.Errorf("%s is set twice; remove one", key)
		}
		o[key] = value
	}
	return nil
}
