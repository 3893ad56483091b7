package access

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazildb/frazil/internal/warehouse"
)

// Nothing here makes a call: these are the addresses that a store on loopback cannot have.
func TestABucketHasOneStyleOfAddress(t *testing.T) {
	for _, c := range []struct {
		config          warehouse.S3Config
		taken, notTaken []string
	}{
		{
			warehouse.S3Config{Region: "us-east-1"},
			[]string{"https://lake.s3.us-east-1.amazonaws.com/t/f", "https://lake.s3.amazonaws.com:443/t/f"},
			[]string{"https://s3.us-east-1.amazonaws.com/lake/t/f", "https://other.s3.amazonaws.com/t/f", "http://lake.s3.amazonaws.com/t/f"},
		},
		{warehouse.S3Config{Region: "r", Endpoint: "https://store.invalid"}, []string{"https://lake.store.invalid/t/f"}, []string{"https://store.invalid/lake/t/f"}},
		{
			warehouse.S3Config{Region: "r", Endpoint: "https://store.invalid/s3/", PathStyle: true},
			[]string{"https://store.invalid/s3/lake/t/f"}, []string{"https://lake.store.invalid/s3/t/f", "https://store.invalid/lake/t/f"},
		},
	} {
		bucket, err := (&Service{s3: &warehouse.Connection{S3Config: c.config}}).addressOf(t.Context(), "lake")
		require.NoError(t, err)
		require.Equal(t, c.config.PathStyle, bucket.pathStyle())
		for _, uri := range c.taken {
			call, err := parseCall(SignRequest{URI: uri}, bucket)
			require.NoError(t, err, uri)
			require.Equal(t, "t/f", call.key)
		}
		for _, uri := range c.notTaken {
			_, err := parseCall(SignRequest{URI: uri}, bucket)
			require.ErrorIs(t, err, ErrRefused, uri)
		}
	}
}
