package throttle_test

import (
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/frazildb/frazil/internal/throttle"
)

func TestAFloodIsCounted(t *testing.T) {
	for level, want := range map[slog.Level]struct {
		lines int
		last  string
	}{slog.LevelInfo: {11, "msg=later omitted=990\n"}, slog.LevelDebug: {1001, "msg=later\n"}} {
		synctest.Test(t, func(t *testing.T) {
			var text strings.Builder
			log := throttle.New(slog.New(slog.NewTextHandler(&text, &slog.HandlerOptions{Level: level})))
			for range 1000 {
				log.Warn("again")
			}
			time.Sleep(5 * time.Second)
			log.Warn("later")
			require.Equal(t, want.lines, strings.Count(text.String(), "\n"))
			require.True(t, strings.HasSuffix(text.String(), want.last))
		})
	}
}
