package changelog

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go"
)

// maxAsks bounds the wait for a server that stays away to about half a minute, at JetStream's default timeout.
const maxAsks = 6

// ask repeats a read whose answer was lost with the connection, so that readers outlast a restart of NATS.
func ask[T any](ctx context.Context, conn *nats.Conn, read func() (T, error)) (T, error) {
	for asked := 1; ; asked++ {
		reconnects := conn.Stats().Reconnects
		answer, err := read()
		lost := errors.Is(err, nats.ErrDisconnected) ||
			(errors.Is(err, context.DeadlineExceeded) && (conn.IsReconnecting() || conn.Stats().Reconnects != reconnects))
		if !lost || ctx.Err() != nil || asked == maxAsks {
			return answer, err
		}
	}
}
