package ddl

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/pingcap/tidb/pkg/parser/charset"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/korean"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/traditionalchinese"
	utf "golang.org/x/text/encoding/unicode"
)

// encodings are by the server's names for the character sets that a client can use.
var encodings = map[string]encoding.Encoding{
	"utf8": utf.UTF8, "utf8mb3": utf.UTF8, "utf8mb4": utf.UTF8, "ascii": utf.UTF8, "binary": utf.UTF8,
	"gbk": simplifiedchinese.GBK, "gb2312": simplifiedchinese.GBK, "gb18030": simplifiedchinese.GB18030, "big5": traditionalchinese.Big5,
	"sjis": japanese.ShiftJIS, "cp932": japanese.ShiftJIS, "ujis": japanese.EUCJP, "eucjpms": japanese.EUCJP, "euckr": korean.EUCKR,
	"latin1": charmap.Windows1252, "latin2": charmap.ISO8859_2, "latin5": charmap.ISO8859_9, "latin7": charmap.ISO8859_13,
	"greek": charmap.ISO8859_7, "hebrew": charmap.ISO8859_8, "tis620": charmap.Windows874, "koi8r": charmap.KOI8R, "koi8u": charmap.KOI8U,
	"cp850": charmap.CodePage850, "cp852": charmap.CodePage852, "cp866": charmap.CodePage866, "macroman": charmap.Macintosh,
	"cp1250": charmap.Windows1250, "cp1251": charmap.Windows1251, "cp1256": charmap.Windows1256, "cp1257": charmap.Windows1257,
}

// charsetOf returns the character set of a collation, or "".
func charsetOf(collation int) string {
	// MariaDB numbers its NO PAD collations after the plain ones, and gives UTF-8 two further ranges.
	const noPad, uca1400, uca1400End, own, ownEnd = 1024, 2048, 2560, 576, 640
	switch {
	case collation >= uca1400 && collation < uca1400End, collation >= own && collation < ownEnd:
		return "utf8mb4"
	case collation >= noPad && collation < uca1400:
		collation -= noPad
	}
	known, err := charset.GetCollationByID(collation)
	if err != nil {
		return ""
	}
	return known.CharsetName
}

// decode returns the text in UTF-8, and whether every character of it is known.
func decode(text string, collation int) (_ string, exact bool) {
	from := encodings[charsetOf(collation)]
	if from == nil {
		return strings.ToValidUTF8(text, string(utf8.RuneError)), isASCII(text)
	}
	decoded, err := from.NewDecoder().String(text)
	return decoded, err == nil && !strings.ContainsRune(decoded, utf8.RuneError)
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII })
}

// Unlike the servers, the parser obeys /*T! and skips /*M!.
var (
	mysqlComments   = strings.NewReplacer("/*T!", "/* T!")
	mariaDBComments = strings.NewReplacer("/*T!", "/* T!", "/*M!", "/*!")
)

// asExecuted makes the parser read the comments that the server executed, and
// no others. Their versions do not matter: the server logs one that it skipped
// as a plain comment.
func asExecuted(text string, mariaDB bool) string {
	const opening, shortest, longest = "/*!", 5, 6
	comments := mysqlComments
	if mariaDB {
		comments = mariaDBComments
	}
	parts := strings.Split(comments.Replace(text), opening)
	for i, part := range parts[1:] {
		if digits := len(part) - len(strings.TrimLeft(part, "0123456789")); digits >= shortest {
			parts[i+1] = " " + part[min(digits, longest):]
		}
	}
	return strings.Join(parts, opening)
}

// holds is true whenever text, which is in lower case, may hold name as a word.
func holds(text, name string) bool {
	if strings.ContainsAny(name, "`\"") { // a quote may be doubled
		return true
	}
	inWord := func(r rune) bool { return r == '_' || r == '$' || unicode.IsLetter(r) || unicode.IsDigit(r) }
	name = strings.ToLower(name)
	for from := 0; from < len(text); from++ {
		at := strings.Index(text[from:], name)
		if at < 0 {
			break
		}
		from += at
		before, _ := utf8.DecodeLastRuneInString(text[:from])
		after, _ := utf8.DecodeRuneInString(text[from+len(name):])
		if !inWord(before) && !inWord(after) {
			return true
		}
	}
	return false
}
