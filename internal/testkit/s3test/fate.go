package s3test

import (
	"math/rand/v2"
	"net/http"
	"sync"
	"time"
)

// A Fate is what a proxy does with a call.
type Fate int

// The fates. In the last three the store has done the call.
const (
	Pass Fate = iota
	Throttle
	Drop
	Deny // for good, so the SDK does not try again
	FailAfter
	DropAfter
	Truncate
)

// Flaky is the store of the freshness target: a call takes 100 ms longer, and one in twenty fails in some passing way.
func Flaky(*http.Request) Fate {
	time.Sleep(100 * time.Millisecond)
	if rand.N(20) > 0 {
		return Pass
	}
	return []Fate{Throttle, Drop, FailAfter, DropAfter, Truncate}[rand.N(5)]
}

// InSteps holds calls until a step's number of them have come. So it counts round trips without a clock: a client that
// makes a step's calls in turn is left waiting, and then denied.
func InSteps(steps ...int) func(*http.Request) Fate {
	var mu sync.Mutex
	complete := make(chan struct{})
	return func(*http.Request) Fate {
		mu.Lock()
		own := complete
		if len(steps) > 0 {
			if steps[0]--; steps[0] == 0 {
				close(own)
				steps, complete = steps[1:], make(chan struct{})
			}
		}
		mu.Unlock()
		select {
		case <-own:
			return Pass
		case <-time.After(30 * time.Second):
			return Deny
		}
	}
}
