package broker

import (
	"context"
	"log/slog"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"

	"github.com/frazildb/frazil/internal/fault"
)

func TestRestartKeepsTheAddressAndTheConnection(t *testing.T) {
	b, err := Start(Config{
		Dir: t.TempDir(), Listen: "127.0.0.1:0", Logger: slog.New(slog.NewTextHandler(t.Output(), nil)),
		Admit: func(context.Context, string) (Reader, error) { return Reader{Name: "anyone", Everything: true}, nil },
	})
	require.NoError(t, err)
	defer b.Close()
	url, first := b.URL(), b.serving.Load()
	ctx, done := WhileWritable(t.Context(), b.Conn())
	defer done()
	notes, err := b.Conn().SubscribeSync("note")
	require.NoError(t, err)

	first.server.Errorf("Critical write error: %v", syscall.EIO)
	require.NoError(t, Failure(b.Conn()), "only a full disk is cured by a restart")

	first.server.Errorf("Critical write error: %v", syscall.ENOSPC)
	<-ctx.Done()
	require.ErrorIs(t, context.Cause(ctx), fault.Unavailable)
	require.Eventually(t, func() bool { return Failure(b.Conn()) == nil }, time.Minute, 10*time.Millisecond)
	require.False(t, first.server.Running())

	require.NoError(t, b.Conn().Publish("note", nil))
	_, err = notes.NextMsgWithContext(t.Context())
	require.NoError(t, err)
	outsider, err := nats.Connect(url)
	require.NoError(t, err)
	outsider.Close()
}
