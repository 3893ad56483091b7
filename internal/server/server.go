// Package server puts Frazil's parts together, and starts and stops them.
package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"github.com/frazildb/frazil/catalog"
	"github.com/frazildb/frazil/hottier"
	"github.com/frazildb/frazil/internal/auth"
	"github.com/frazildb/frazil/internal/broker"
	"github.com/frazildb/frazil/internal/budget"
	"github.com/frazildb/frazil/internal/definition"
	"github.com/frazildb/frazil/internal/journal"
	"github.com/frazildb/frazil/internal/lake"
	"github.com/frazildb/frazil/internal/monitor"
	"github.com/frazildb/frazil/internal/table"
	"github.com/frazildb/frazil/internal/warehouse"
	"github.com/frazildb/frazil/restapi"
)

// drainTimeout is how long running requests may take once the server is stopping.
const drainTimeout = 10 * time.Second

// Config is the server's flags.
type Config struct {
	Data       string
	Warehouse  string // empty for the folder "warehouse" in Data
	Storage    Storage
	Listen     string
	NATSListen string
	Access     Access
	Memory     budget.Shares
	HotDisk    int64
	LogDisk    int64
	Limits     table.Limits
	Logger     *slog.Logger

	// No flag sets these.
	IdleAfter   time.Duration
	Indexing    budget.Slots
	SampleEvery time.Duration
}

// Defaults is the configuration without flags.
func Defaults() Config {
	return Config{
		Data:        "./frazil-data",
		Listen:      "127.0.0.1:8181",
		NATSListen:  "127.0.0.1:4222",
		Memory:      budget.Divide(4 << 30),
		HotDisk:     20 << 30,
		LogDisk:     20 << 30,
		Limits:      table.Limits{Limits: definition.Limits{Columns: 2000, Nesting: 64}, RequestBytes: 256 << 20, KeyBytes: 4 << 10},
		Logger:      slog.Default(),
		IdleAfter:   5 * time.Minute,
		Indexing:    budget.NewSlots(runtime.GOMAXPROCS(0)),
		SampleEvery: time.Second,
	}
}

// Private is the default configuration on free loopback ports.
func Private(data string) Config {
	c := Defaults()
	c.Data, c.Listen, c.NATSListen = data, "127.0.0.1:0", "127.0.0.1:0"
	return c
}

// A Server is a running Frazil.
type Server struct {
	URL, NATSURL string
	Tables       *table.Registry

	access   restapi.Access
	traffic  *warehouse.Traffic
	tls      *tls.Config
	registry atomic.Pointer[table.Registry] // Tables, for NATS' clients, which may come first
	closers  []func() error                 // in the order of starting
	failed   chan error
}

// Start runs a server. It answers requests at once, while its tables recover.
func Start(ctx context.Context, config Config) (*Server, error) {
	s := &Server{failed: make(chan error, 1)}
	if err := s.start(ctx, config); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Server) start(ctx context.Context, config Config) (err error) {
	if s.tls, err = config.Access.tlsConfig(); err != nil {
		return err
	}
	if err := config.checkExposure(); err != nil {
		return err
	}
	if err := s.lock(config.Data); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", config.Listen)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	s.closers = append(s.closers, func() error { _ = listener.Close(); return nil }) // the HTTP server may have closed it
	listener = restapi.Listener(listener)
	if s.URL = "http://" + listener.Addr().String(); s.tls != nil {
		s.URL, listener = "https://"+listener.Addr().String(), tls.NewListener(listener, s.tls)
	}
	parts, err := s.openParts(ctx, config)
	if err != nil {
		return err
	}
	if s.Tables, err = table.Open(ctx, parts); err != nil {
		return err
	}
	s.closers = append(s.closers, func() error { s.Tables.Close(context.Background()); return nil })
	s.registry.Store(s.Tables)
	watching := monitor.Start(monitor.Config{
		Tables: s.Tables, Warehouse: s.traffic, URL: s.URL, Memory: config.Memory.Total, Buffers: config.Memory.Writes, SampleEvery: config.SampleEvery,
	})
	s.closers = append(s.closers, func() error { watching.Close(); return nil })
	s.serve(listener, watching, config.Logger)
	return nil
}

// lock claims the data folder. The system lets go of it when the process ends, however that happens.
func (s *Server) lock(data string) error {
	if err := warehouse.MakeDir(data); err != nil {
		return fmt.Errorf("create the data folder: %w", err)
	}
	lock := flock.New(filepath.Join(data, "lock"))
	if held, err := lock.TryLock(); err != nil {
		return fmt.Errorf("lock the data folder: %w", err)
	} else if !held {
		return fmt.Errorf("another server is using the data folder %s: stop it, or choose another with --data", data)
	}
	s.closers = append(s.closers, lock.Unlock)
	return nil
}

func (s *Server) openParts(ctx context.Context, config Config) (p table.Parts, err error) {
	memory, cores := config.Memory, runtime.GOMAXPROCS(0)
	p = table.Parts{
		Writes: budget.NewPool(memory.Writes), Pacer: budget.NewPacer(memory.CommitFiles), Indexing: config.Indexing, Rewriting: budget.NewSlots(cores / 2),
		Node: nodeID(), LogDisk: config.LogDisk, Limits: config.Limits, Logger: config.Logger,
	}
	p.Lake = lake.Shared{RewriteMemory: memory.Rewrites / int64(cap(p.Rewriting)), Footers: lake.NewFooters(memory.Footers)}
	if err := s.openStorage(ctx, config, &p.Lake); err != nil {
		return p, err
	}
	catalogFile, logs := filepath.Join(config.Data, "catalog.db"), filepath.Join(config.Data, "log")
	if exists(logs) && !exists(catalogFile) {
		return p, fmt.Errorf("%s is missing beside its logs: restore it, or start afresh with another --data", catalogFile)
	}
	if p.Catalog, err = catalog.Open(catalogFile, p.Lake.Store); err != nil {
		return p, err
	}
	s.closers = append(s.closers, p.Catalog.Close)
	hot := hottier.Config{Dir: filepath.Join(config.Data, "hot"), Memory: memory, Disk: config.HotDisk, IdleAfter: config.IdleAfter, Logger: config.Logger}
	if p.Hot, err = hottier.Open(hot); err != nil {
		return p, err
	}
	s.closers, p.Lake.Scratch = append(s.closers, p.Hot.Close), p.Hot.Scratch()
	if err := warehouse.MakeDir(logs); err != nil {
		return p, err
	}
	p.Disk = budget.Disk(logs)
	s.access.Hosts = config.Access.Hosts
	if s.access.Auth, err = auth.Open(config.Access.Config, p.Catalog); err != nil {
		return p, err
	}
	nats, err := broker.Start(broker.Config{Dir: logs, Listen: config.NATSListen, TLS: s.tls, Admit: admitReader(s.access.Auth, s.registry.Load), Logger: config.Logger})
	if err != nil {
		return p, err
	}
	s.closers = append(s.closers, func() error { nats.Close(); return nil })
	s.NATSURL, p.NATSURL = nats.URL(), nats.URL()
	p.Journal, err = journal.Open(ctx, nats.Conn())
	return p, err
}

// nodeID is the machine's name.
func nodeID() string {
	name, _ := os.Hostname()
	return cmp.Or(name, "localhost")
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, os.ErrNotExist)
}

func (s *Server) serve(listener net.Listener, watching *monitor.Monitor, logger *slog.Logger) {
	draining, drain := context.WithCancel(context.Background())
	web := &http.Server{
		Handler:           restapi.New(draining, s.Tables, watching, s.access),
		ConnContext:       restapi.ConnContext,
		ReadHeaderTimeout: 30 * time.Second,
		IdleTimeout:       5 * time.Minute,
		ErrorLog:          slog.NewLogLogger(logger.Handler(), slog.LevelWarn),
	}
	go func() { s.failed <- web.Serve(listener) }()
	s.closers = append(s.closers, func() error {
		drain()
		s.Tables.Hurry()
		ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
		defer cancel()
		if web.Shutdown(ctx) != nil {
			return web.Close()
		}
		return nil
	})
}

// Wait returns when ctx ends, or with an error if the server can no longer listen.
func (s *Server) Wait(ctx context.Context) error {
	select {
	case err := <-s.failed:
		return err
	case <-ctx.Done():
		return nil
	}
}

// Close lets running requests end, commits what is pending, and stops.
func (s *Server) Close() (err error) {
	for _, stop := range slices.Backward(s.closers) {
		err = errors.Join(err, stop())
	}
	s.closers = nil
	return err
}
