// Package journal is the writing side of the changelog: its streams, the fenced append, and the state that is kept beside it.
package journal

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/frazildb/frazil/changelog"
	"github.com/frazildb/frazil/internal/broker"
	"github.com/frazildb/frazil/internal/fault"
)

// callTimeout bounds a call to JetStream, which may wait behind a slow disk.
const callTimeout = 30 * time.Second

// A Journal is the JetStream account that holds every table's log.
type Journal struct {
	js                 jetstream.JetStream
	progress, rejected jetstream.Stream
}

// Open prepares the streams that all tables share.
func Open(ctx context.Context, conn *nats.Conn) (*Journal, error) {
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(callTimeout))
	if err != nil {
		return nil, err
	}
	j := &Journal{js: js}
	for stream, config := range map[*jetstream.Stream]jetstream.StreamConfig{
		&j.progress: {
			Name: "FRAZIL_PROGRESS", Description: "How far each request with an idempotency key was applied",
			Subjects: []string{progressPrefix + ">"}, MaxAge: 2 * KeepProgress,
		},
		&j.rejected: {
			Name: "FRAZIL_REJECTED", Description: "Rows that were set aside",
			Subjects: []string{rejectedPrefix + ">"}, MaxAge: 7 * 24 * time.Hour, MaxMsgsPerSubject: 1000,
		},
	} {
		config.AllowDirect = true
		if *stream, err = js.CreateOrUpdateStream(ctx, config); err != nil {
			return nil, fmt.Errorf("create the stream %s: %w", config.Name, err)
		}
	}
	return j, nil
}

const rejectedPrefix = "frazil-rejected."

// Rejected is where a table's rejected rows are kept: for a week, and only the latest thousand messages.
func (j *Journal) Rejected(table uuid.UUID) Side {
	return Side{j.js, j.rejected, rejectedPrefix + Token(table)}
}

// JetStream gives the account, for streams that derive from the logs.
func (j *Journal) JetStream() jetstream.JetStream { return j.js }

// MaxRow is the size of the largest row. A message must hold one twice, and its schema.
func (j *Journal) MaxRow() int { return int(j.js.Conn().MaxPayload() / 3) }

// Token is a table's UUID as it stands in the names of streams and subjects.
func Token(table uuid.UUID) string { return hex.EncodeToString(table[:]) }

// Stream names a table's log.
func Stream(table uuid.UUID) string { return "FRAZIL_LOG_" + Token(table) }

// Subject is the wildcard over a table's buckets.
func Subject(table uuid.UUID) string { return subjectPrefix(table) + ">" }

func subjectPrefix(table uuid.UUID) string { return "frazil.log." + Token(table) + "." }

// Notices is the wildcard over the subjects that announce a log's messages.
func Notices(table uuid.UUID) string { return broker.NoticePrefix + Token(table) + ".>" }

// Create makes an empty log for a table, in place of any that it has. If the table has rows already, the log starts
// at sequence 2, so that every reader takes it for what it is: a log whose beginning is gone.
func (j *Journal) Create(ctx context.Context, table uuid.UUID, incarnation string, hasRows bool) error {
	if err := j.deleteStream(ctx, Stream(table)); err != nil {
		return err
	}
	// No limits: only Frazil knows what the lake holds, and so what may go.
	_, err := j.js.CreateStream(ctx, jetstream.StreamConfig{
		Name:        Stream(table),
		Subjects:    []string{Subject(table)},
		AllowDirect: true,
		DenyDelete:  true,
		FirstSeq:    map[bool]uint64{true: 2}[hasRows],
		RePublish:   &jetstream.RePublish{Source: Subject(table), Destination: Notices(table), HeadersOnly: true},
		Metadata:    map[string]string{changelog.MetadataIncarnation: incarnation},
	})
	if err != nil {
		return fmt.Errorf("create the stream %s: %w", Stream(table), err)
	}
	return nil
}

func (j *Journal) deleteStream(ctx context.Context, name string) error {
	if err := j.js.DeleteStream(ctx, name); err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
		return fmt.Errorf("delete the stream %s: %w", name, err)
	}
	return nil
}

// ErrLost marks a log that no longer holds what it was given.
var ErrLost = errors.New("the table's log is damaged")

func lost(format string, args ...any) error {
	return fault.Damaged.New("%w: %w", ErrLost, fmt.Errorf(format, args...))
}

// A Log is one table's log.
type Log struct {
	*changelog.Log
	journal *Journal
	table   uuid.UUID
}

// Log opens a table's log, which must be of the given incarnation.
func (j *Journal) Log(ctx context.Context, table uuid.UUID, incarnation string) (*Log, error) {
	// A recovery could not get past its claim, and would meanwhile write to the catalog and the hot tier on a full disk.
	if err := broker.Failure(j.js.Conn()); err != nil {
		return nil, err
	}
	log, err := changelog.Open(ctx, j.js.Conn(), Stream(table))
	switch {
	case errors.Is(err, jetstream.ErrStreamNotFound):
		return nil, lost("the stream %s is gone", Stream(table))
	case err != nil:
		return nil, err
	case log.Incarnation() != incarnation:
		return nil, lost("the stream %s is not the one that the catalog knows", Stream(table))
	}
	return &Log{Log: log, journal: j, table: table}, nil
}

// Trim removes the messages below a sequence, which must be above 0: a purge below 0 would remove them all.
func (l *Log) Trim(ctx context.Context, keepFrom uint64) error {
	stream, err := l.journal.js.Stream(ctx, Stream(l.table))
	if err != nil {
		return err
	}
	return stream.Purge(ctx, jetstream.WithPurgeSequence(max(keepFrom, 1)))
}
