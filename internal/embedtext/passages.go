package embedtext

import (
	"hash/crc32"
	"strings"
	"unicode"

	"github.com/tidemark/tidemark/internal/model"
)

// Passages cuts a text into passages of at most c.Size characters, each of which starts with up to c.Overlap
// of those before it. None is blank.
//
// Cuts at fixed distances would all move after an insertion, and every later passage would be embedded again.
// So each cut is the best place within reach, judged by the characters around it alone. After an edit the cuts
// soon fall on the same places as before.
func Passages(text string, c model.Chunking) (passages []string) {
	runes := []rune(text)
	for cut := 0; cut < len(runes); {
		start, end := overlapStart(runes, cut, c.Overlap), len(runes)
		if end-start > c.Size {
			reach := c.Size - c.Overlap
			end = bestCut(runes, cut+max(1, reach/3), cut+reach)
		}
		if strings.TrimSpace(string(runes[cut:end])) != "" {
			passages = append(passages, strings.TrimSpace(string(runes[start:end])))
		}
		cut = end
	}
	return passages
}

// overlapStart goes back from a cut by whole words, or by characters in text without spaces.
func overlapStart(runes []rune, cut, overlap int) int {
	earliest := max(0, cut-overlap)
	for at := earliest; at < cut; at++ {
		if at == 0 || unicode.IsSpace(runes[at-1]) {
			return at
		}
	}
	if cut > 0 && unicode.IsSpace(runes[cut-1]) {
		return cut
	}
	return earliest
}

// hashedRunes is how many characters before a cut decide between cuts of one kind.
const hashedRunes = 24

func bestCut(runes []rune, first, last int) int {
	best, bestKind, bestHash := last, withinCharacter, uint32(0)
	for at := first; at <= last; at++ {
		kind := kindOfCut(runes, at)
		if kind < bestKind {
			continue
		}
		hash := crc32.ChecksumIEEE([]byte(string(runes[max(0, at-hashedRunes):at])))
		if kind > bestKind || hash >= bestHash {
			best, bestKind, bestHash = at, kind, hash
		}
	}
	return best
}

// cutKind orders the places for a cut from worst to best.
type cutKind int

const (
	withinCharacter cutKind = iota // before an accent or the like
	withinWord
	afterWord
	afterSentence
	afterParagraph
)

func kindOfCut(runes []rune, at int) cutKind {
	last, before := runes[at-1], runes[max(0, at-2)]
	switch {
	case last == '\n' && (before == '\n' || before == '\r' && runes[max(0, at-3)] == '\n'):
		return afterParagraph
	case strings.ContainsRune("\n。！？", last), unicode.IsSpace(last) && unicode.Is(unicode.Sentence_Terminal, before):
		return afterSentence
	case unicode.IsSpace(last):
		return afterWord
	case unicode.IsMark(runes[at]):
		return withinCharacter
	}
	return withinWord
}
