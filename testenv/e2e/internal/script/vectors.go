package script

import "encoding/json"

// vectors INDEX MODEL
func (s *Script) checkVectors(st Step) {
	var texts map[string]string
	s.Must(json.Unmarshal([]byte(st.Body), &texts))
	s.HasVectors(st.Args[0], st.Args[1], texts)
}

// causes [CODE...]
func (s *Script) awaitCauses(st Step) { s.UntilCauses(st.Args...) }
