// Package broker runs the embedded NATS server.
//
// Frazil's streams live in an account that only this process can join. Outside clients land in a second account, which
// imports the requests that read. Permissions alone would not do: a client chooses the subject that a reply or a push
// consumer is delivered to, and in one account it could choose a log's.
package broker

import (
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

// The feed's stream repeats its subjects under LivePrefix, and outside clients see them under FeedPrefix again.
const (
	FeedPrefix = "frazil.changes."
	LivePrefix = "frazil-live."
)

const configuration = `
max_payload: 8MB
max_pending: 512MB
no_auth_user: reader
accounts {
  FRAZIL {
    jetstream: enabled
    users: [{user: frazil, password: %q}]
    exports: [
      {service: "$JS.API.>", response_type: stream}, {service: "$JS.ACK.>"}, {service: "$JS.FC.>"},
      {stream: "_INBOX.>"}, {stream: "frazil-appended.>"}, {stream: "` + LivePrefix + `>"}
    ]
  }
  READERS {
    users: [{user: reader, password: %q, permissions: {publish: {allow: [
      "$JS.API.INFO", "$JS.API.STREAM.NAMES", "$JS.API.STREAM.LIST", "$JS.API.STREAM.INFO.*",
      "$JS.API.STREAM.MSG.GET.*", "$JS.API.DIRECT.GET.>", "$JS.API.CONSUMER.>", "$JS.ACK.>", "$JS.FC.>"
    ]}}}]
    imports: [
      {service: {account: FRAZIL, subject: "$JS.API.>"}},
      {service: {account: FRAZIL, subject: "$JS.ACK.>"}},
      {service: {account: FRAZIL, subject: "$JS.FC.>"}},
      {stream: {account: FRAZIL, subject: "_INBOX.>"}},
      {stream: {account: FRAZIL, subject: "frazil-appended.>"}},
      {stream: {account: FRAZIL, subject: "` + LivePrefix + `>"}, to: "` + FeedPrefix + `>"}
    ]
  }
}`

// A Broker is a running NATS server and Frazil's own connection to it.
type Broker struct {
	server *server.Server
	conn   *nats.Conn
}

// Start runs a server that stores in dir and syncs every append before it answers.
func Start(dir, listen string, log *slog.Logger) (*Broker, error) {
	password := rand.Text()
	options, err := newOptions(dir, listen, password)
	if err != nil {
		return nil, err
	}
	s, err := server.NewServer(options)
	if err != nil {
		return nil, err
	}
	messages := &logger{log: log.With("part", "nats")}
	s.SetLoggerV2(messages, false, false, false)
	s.Start()
	b := &Broker{server: s}
	if err = messages.fatalError(); err == nil && !s.ReadyForConnections(time.Minute) {
		err = errors.New("it did not become ready")
	}
	if err == nil {
		b.conn, err = nats.Connect("", nats.InProcessServer(s), nats.UserInfo("frazil", password),
			nats.CustomInboxPrefix("_FRAZIL"), nats.MaxReconnects(-1), nats.ReconnectWait(100*time.Millisecond))
	}
	if err != nil {
		b.Close()
		return nil, fmt.Errorf("start NATS on %s: %w; if the address is taken, choose another with --nats-listen", listen, err)
	}
	return b, nil
}

func newOptions(dir, listen, password string) (*server.Options, error) {
	host, portText, err := net.SplitHostPort(listen)
	if err != nil {
		return nil, fmt.Errorf("--nats-listen must be HOST:PORT: %w", err)
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil {
		return nil, fmt.Errorf("--nats-listen must be HOST:PORT: %w", err)
	}
	options := &server.Options{}
	if err := options.ProcessConfigString(fmt.Sprintf(configuration, password, rand.Text())); err != nil {
		return nil, err
	}
	if options.Host, options.Port = host, int(port); port == 0 {
		options.Port = server.RANDOM_PORT
	}
	options.ServerName, options.NoSigs = "frazil", true
	options.JetStream, options.StoreDir, options.SyncAlways = true, dir, true
	// The default is a share of the disk that was free at start, which shrinks as the logs themselves grow.
	options.JetStreamMaxStore = math.MaxInt64 / 4
	options.JetStreamMaxMemory = 256 << 20
	return options, nil
}

// Conn is the connection that may write.
func (b *Broker) Conn() *nats.Conn { return b.conn }

// URL is where outside clients connect.
func (b *Broker) URL() string { return b.server.ClientURL() }

// Close stops the server.
func (b *Broker) Close() {
	if b.conn != nil {
		b.conn.Close()
	}
	b.server.Shutdown()
	b.server.WaitForShutdown()
}

// logger passes on what an operator should see, and keeps a fatal error in place of exiting.
type logger struct {
	log   *slog.Logger
	mu    sync.Mutex
	fatal error
}

func (l *logger) Noticef(string, ...any) {}
func (l *logger) Debugf(string, ...any)  {}
func (l *logger) Tracef(string, ...any)  {}

func (l *logger) Warnf(format string, args ...any) {
	if format != "Plaintext passwords detected, use nkeys or bcrypt" { // they are random, and never leave the process
		l.log.Warn(fmt.Sprintf(format, args...))
	}
}

func (l *logger) Errorf(format string, args ...any) { l.log.Error(fmt.Sprintf(format, args...)) }

func (l *logger) Fatalf(format string, args ...any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.fatal = fmt.Errorf(format, args...)
}

func (l *logger) fatalError() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.fatal
}
