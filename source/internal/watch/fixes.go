package watch

// What spares a reconcile. check warns with these words, and the status repeats them while reconciles follow each other.
const (
	FixUntraced      = "keep such changes rare, or compare its own columns with those of one other table"
	fixCascade       = "keep the foreign key's columns in the document and out of where"
	fixLongCascade   = "keep such changes rare"
	fixPartialImages = "set binlog_row_image=FULL"
)
