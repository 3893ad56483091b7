package budget

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestOnlyTheTablesThatWantMostAreStretched(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := NewPacer(220)
		require.Zero(t, p.Spend("small", 20*FileCost, time.Second))
		require.Equal(t, 10*time.Second, p.Spend("wide", 2000*FileCost, time.Second))
		require.Equal(t, 4*time.Second, p.Spend("other", 400*FileCost, time.Second))
		require.Zero(t, p.Spend("small", 20*FileCost, time.Second))

		time.Sleep(time.Minute)
		require.Equal(t, 2*time.Second, p.Spend("other", 440*FileCost, time.Second), "idle tables take nothing")
	})
}
