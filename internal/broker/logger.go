package broker

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/frazildb/frazil/internal/budget"
	"github.com/frazildb/frazil/internal/throttle"
)

// logger passes on what an operator should see, and picks out the failures that NATS reports in no other way.
type logger struct {
	log     *slog.Logger
	signIns *throttle.Log
	onFull  func(cause error) // called under JetStream's locks

	mu      sync.Mutex
	fatal   error // kept in place of exiting
	skipped error // of the streams that could not be recovered
}

func (l *logger) Noticef(string, ...any) {}
func (l *logger) Debugf(string, ...any)  {}
func (l *logger) Tracef(string, ...any)  {}

func (l *logger) Warnf(format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	if l.log.Warn(message); strings.Contains(format, "Error recreating stream") {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.skipped = errors.Join(l.skipped, errors.New(strings.TrimSpace(message)))
	}
}

func (l *logger) Errorf(format string, args ...any) {
	err := fmt.Errorf(format, args...)
	if strings.Contains(err.Error(), server.ErrAuthentication.Error()) {
		client, _, _ := strings.Cut(err.Error(), " ") // the rest has the user's name, which may be a secret in the wrong field
		l.signIns.Warn("a sign-in failed", "from", client)
		return
	}
	l.log.Error(err.Error())
	// A restart cures only a lack of room. For any other cause it would disturb every table, again and again, over one.
	if strings.Contains(strings.ToLower(format), "critical write error") && budget.DiskFull(err) {
		l.onFull(err)
	}
}

func (l *logger) Fatalf(format string, args ...any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.fatal = fmt.Errorf(format, args...)
}

func (l *logger) startErrors() (fatal, skipped error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.fatal, l.skipped
}
