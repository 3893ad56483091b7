package budget

// Shares divides the process's memory. What is left over serves NATS, files being written, and the collector.
type Shares struct {
	Total       int64
	Writes      int64 // rows between their request and their commit
	Generations int64 // the hot tier's memory level
	PebbleCache int64
}

// Divide splits a number of bytes into Shares.
func Divide(memory int64) Shares {
	return Shares{Total: memory, Writes: memory / 4, Generations: memory * 2 / 5, PebbleCache: memory / 16}
}
