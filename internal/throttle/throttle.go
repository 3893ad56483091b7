// Package throttle keeps clients from flooding the server's log.
package throttle

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// A Log passes on a burst of lines of one kind, and then one every few seconds, which says how many were left out before it.
type Log struct {
	logger  *slog.Logger
	limit   *rate.Limiter
	omitted atomic.Int64
}

// New makes a Log that writes to a logger.
func New(logger *slog.Logger) *Log {
	return &Log{logger: logger, limit: rate.NewLimiter(rate.Every(5*time.Second), 10)}
}

// Warn logs a line, or counts it. A logger that wants debug lines gets every one.
func (l *Log) Warn(message string, args ...any) {
	if !l.limit.Allow() && !l.logger.Enabled(context.Background(), slog.LevelDebug) {
		l.omitted.Add(1)
		return
	}
	if omitted := l.omitted.Swap(0); omitted > 0 {
		args = append(args, "omitted", omitted)
	}
	l.logger.Warn(message, args...)
}
