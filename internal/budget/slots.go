package budget

import "context"

// Slots bounds how much of one kind of work runs at once. Those who wait take turns.
type Slots chan struct{}

// NewSlots makes room for n at once, and for at least one.
func NewSlots(n int) Slots { return make(Slots, max(1, n)) }

// Do calls work once a slot is free.
func (s Slots) Do(ctx context.Context, work func() error) error {
	select {
	case s <- struct{}{}:
		defer func() { <-s }()
		return work()
	case <-ctx.Done():
		return ctx.Err()
	}
}
