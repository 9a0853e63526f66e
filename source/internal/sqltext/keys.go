package sqltext

import "strings"

// Users' SQL may have no NUL, so these cannot be theirs.
const (
	keysMark    = "\x00|"
	operandMark = "\x00,"
)

// Keys stands for the condition that the operands are one of a batch's keys, until FillKeys writes that.
func Keys(operands []string) string {
	return keysMark + strings.Join(operands, operandMark) + keysMark
}

// FillKeys puts a condition in place of each Keys.
func FillKeys(sql string, condition func(operands []string) string) string {
	pieces := strings.Split(sql, keysMark)
	for i := 1; i < len(pieces); i += 2 {
		pieces[i] = condition(strings.Split(pieces[i], operandMark))
	}
	return strings.Join(pieces, "")
}

// WithNoKeys is FillKeys for an empty batch.
func WithNoKeys(sql string) string { return FillKeys(sql, func([]string) string { return "FALSE" }) }
