package peers

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/frazildb/frazil/internal/bench"
)

// disk times appends with fsync where the systems keep their data.
func (s *session) disk() {
	const appends = 200
	s.t.Run("disk", func(t *testing.T) {
		file, err := os.Create(filepath.Join(t.TempDir(), "log"))
		require.NoError(t, err)
		defer file.Close()
		for _, size := range []int{4 << 10, 512 << 10} {
			block := make([]byte, size)
			rand.Read(block)
			var times []time.Duration
			for len(times) < appends && s.ctx.Err() == nil {
				began := time.Now()
				_, err := file.Write(block)
				require.NoError(t, err)
				require.NoError(t, file.Sync())
				times = append(times, time.Since(began))
			}
			s.Syncs = append(s.Syncs, diskSync{Bytes: size, Time: bench.Summarise(times)})
		}
	})
}
