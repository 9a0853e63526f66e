package model

// NewestFormat is the version in which this release writes the state index and a
// generation's mark. It reads every earlier one. Raise it in a release that stores
// a new field, which an older release would otherwise pass over and lose.
const NewestFormat = 3
