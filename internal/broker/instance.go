package broker

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/frazildb/frazil/internal/budget"
	"github.com/frazildb/frazil/internal/fault"
)

// An instance is one life of the NATS server.
type instance struct {
	server   *server.Server
	address  string
	writable context.Context // ends, with the cause, when a stream has failed to write for lack of room
}

// launch starts a server, and returns once it has recovered its streams and listens.
func (b *Broker) launch() (*instance, error) {
	options, err := newOptions(b.dir, b.listen, b.password)
	if err != nil {
		return nil, err
	}
	s, err := server.NewServer(options)
	if err != nil {
		return nil, err
	}
	writable, fail := context.WithCancelCause(context.Background())
	i := &instance{server: s, writable: writable}
	messages := &logger{log: b.log, onFull: func(cause error) {
		fail(fault.Unavailable.New("the disk of %s is full, and writes resume when it has room: %w", b.dir, cause))
	}}
	s.SetLoggerV2(messages, false, false, false)
	s.Start()
	if err := b.checkStart(s, messages); err != nil {
		i.stop()
		return nil, err
	}
	i.address = net.JoinHostPort(options.Host, strconv.Itoa(s.Addr().(*net.TCPAddr).Port))
	return i, nil
}

func (b *Broker) checkStart(s *server.Server, messages *logger) error {
	fatal, skipped := messages.startErrors()
	if fatal == nil && !s.ReadyForConnections(time.Minute) {
		fatal = errors.New("it did not become ready")
	}
	// JetStream goes on without a stream that it had no room to recover, and its table would take the log for lost.
	// The message does not always give the cause.
	if err := errors.Join(fatal, skipped); err != nil && (budget.DiskFull(err) || budget.DiskFull(budget.Disk(b.dir).Probe())) {
		return fmt.Errorf("start NATS: the disk of %s is full: %w", b.dir, err)
	}
	if fatal != nil {
		return fmt.Errorf("start NATS on %s: %w; if the address is taken, choose another with --nats-listen", b.listen, fatal)
	}
	return nil
}

func (i *instance) stop() {
	i.server.Shutdown()
	i.server.WaitForShutdown()
}
