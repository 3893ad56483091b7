// Package broker runs the embedded NATS server.
//
// Frazil's streams live in an account that only this process can join. Outside clients land in a second account, which
// imports the requests that read. Permissions alone would not do: a client chooses the subject that a reply or a push
// consumer is delivered to, and in one account it could choose a log's.
package broker

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
)

// The feed's stream repeats its subjects under LivePrefix, and outside clients see them under FeedPrefix again.
const (
	FeedPrefix = "frazil.changes."
	LivePrefix = "frazil-live."
)

// A Broker is a running NATS server and Frazil's own connection to it. The connection and the address outlive the
// server, which is replaced after a full disk.
type Broker struct {
	dir, listen, password string
	log                   *slog.Logger
	conn                  *nats.Conn

	serving atomic.Pointer[instance] // where conn connects; nil during a restart
	writing atomic.Pointer[instance] // whose failure writers hear of; the old one until conn has reached the new

	stopHealing context.CancelFunc
	healing     sync.WaitGroup
}

// Start runs a server that stores in dir and syncs every append before it answers.
func Start(dir, listen string, log *slog.Logger) (*Broker, error) {
	b := &Broker{dir: dir, listen: listen, password: rand.Text(), log: log.With("part", "nats")}
	first, err := b.launch()
	if err != nil {
		return nil, err
	}
	b.listen = first.address // the port that the system chose, if it was left to
	b.serving.Store(first)
	b.writing.Store(first)
	b.conn, err = nats.Connect("", nats.InProcessServer(b), nats.UserInfo("frazil", b.password),
		nats.CustomInboxPrefix("_FRAZIL"), nats.MaxReconnects(-1), nats.ReconnectWait(20*time.Millisecond))
	if err != nil {
		first.stop()
		return nil, err
	}
	var ctx context.Context
	ctx, b.stopHealing = context.WithCancel(context.Background())
	b.healing.Go(func() { b.heal(ctx) })
	return b, nil
}

// InProcessConn implements nats.InProcessConnProvider.
func (b *Broker) InProcessConn() (net.Conn, error) {
	if i := b.serving.Load(); i != nil {
		return i.server.InProcessConn()
	}
	return nil, errors.New("NATS is restarting")
}

// Conn is the connection that may write.
func (b *Broker) Conn() *nats.Conn { return b.conn }

// URL is where outside clients connect.
func (b *Broker) URL() string { return "nats://" + b.listen }

// Close stops the server.
func (b *Broker) Close() {
	b.stopHealing()
	b.healing.Wait()
	b.conn.Close()
	if i := b.serving.Swap(nil); i != nil {
		i.stop()
	}
}
