package catalog

import (
	"context"
	"errors"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/frazildb/frazil/internal/warehouse"
)

func TestReceiptsAreScopedAndBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, err := warehouse.OpenFolder(t.TempDir())
		require.NoError(t, err)
		c, err := Open(filepath.Join(t.TempDir(), "catalog"), store)
		require.NoError(t, err)
		defer c.Close()
		repeats := func(scope, key string, outcome error) bool {
			repeated, err := c.Once(t.Context(), Request{Scope: scope, Key: key}, nil, func(context.Context) error { return outcome })
			require.Equal(t, outcome, err)
			return repeated
		}
		require.False(t, repeats("ann", "1", errors.New("an unknown outcome")))
		require.False(t, repeats("ann", "1", nil))
		time.Sleep(KeyLifetime)
		require.False(t, repeats("bob", "1", nil))
		require.True(t, repeats("ann", "1", nil))

		time.Sleep(KeyLifetime)
		require.False(t, repeats("bob", "2", nil))
		require.False(t, repeats("ann", "1", nil), "too old")
		require.True(t, repeats("bob", "1", nil))

		c.lastReceipt.Add(maxReceipts - 3)
		require.False(t, repeats("bob", "3", nil))
		require.True(t, repeats("bob", "2", nil))
		require.False(t, repeats("bob", "1", nil), "one too many")
	})
}
