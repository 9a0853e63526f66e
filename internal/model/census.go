package model

// Census counts an index's documents by the sequence numbers of their last writes. No document
// gets a number below End afterwards, so one that is found with such a number was counted.
// The zero value has counted nothing.
type Census struct {
	// End is the first number that is not counted.
	End int64
	// Documents[i] is how many had a number from i*Width up to the next multiple, on all shards together.
	Width     int64
	Documents []int64
}

// SequenceRange is the sequence numbers from From up to, but without, To.
type SequenceRange struct{ From, To int64 }
