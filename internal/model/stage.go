package model

// Stage is a stretch of the path that can stall. Its value is stored.
type Stage string

// The stages.
const (
	StageStarting    Stage = "starting"
	StageReplication Stage = "replication"
	StageReading     Stage = "reading"
	StageWriting     Stage = "writing"
	StageJob         Stage = "job"
	StageApplying    Stage = "applying"
)

// Describe puts a stage into words for a person, or returns "" for none.
func (h Health) Describe(stage Stage) string {
	switch stage {
	case StageStarting:
		return "starting to follow MySQL; the leader's log says why"
	case StageReplication:
		return "replication: " + h.Replica
	case StageReading:
		return "reading changes from MySQL"
	case StageWriting:
		return "building and writing documents"
	case StageJob:
		return "writing for a job"
	case StageApplying:
		return "applying events from Kafka"
	}
	return string(stage)
}
