//go:build engines

package engines_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/frazildb/frazil/api"
	"github.com/frazildb/frazil/client"
	"github.com/frazildb/frazil/internal/testkit/s3test"
)

const (
	adminToken = "the-token-of-the-admin"
	// It has what a shell, SQL, Python or a form would misread.
	analystSecret = `it's-"$(a)"-\n-b+c&d=%41;#`
	analyst       = "analyst:" + analystSecret
)

// serveFlights starts a server on a MinIO, with the principal "analyst", who may read nyc.flights and not nyc.closed.
func serveFlights(t *testing.T, flags ...string) *server {
	t.Helper()
	s := &server{Server: frazil.Serve(t, append(flags, "--token", adminToken)...), version: 2}
	var err error
	s.client, err = client.New(s.URL, client.WithToken(adminToken))
	must(t, err)
	t.Cleanup(s.client.Close)

	s.Run(append(loadFlights(t, "nyc.closed", s.version), "--token", adminToken)...)
	s.copyDefinition(t, "nyc.closed", "nyc.flights", "50ms")
	s.Run(append(loadFlights(t, "nyc.flights", s.version), "--token", adminToken)...)
	s.mustHaveDeletes(t, "nyc.flights")
	principal := api.Principal{Name: "analyst", Secret: analystSecret, Grants: []api.Grant{{Right: "read", Table: "nyc.flights"}}}
	s.fetch(t, "/api/v1/principals", http.Header{"Authorization": {"Bearer " + adminToken}}, []byte(spell(t, principal)))
	return s
}

func TestFlightsOnS3(t *testing.T) {
	store := s3test.Start(t)
	vending := serveFlights(t, append(store.Flags(), "--s3-role-arn", s3test.Role)...)
	signing := serveFlights(t, append(store.Flags(), "--warehouse", s3test.Root+"-signed")...)
	withKeys := strings.NewReplacer("YOUR_ACCESS_KEY", s3test.AccessKey, "YOUR_SECRET_KEY", s3test.SecretKey)

	type way struct {
		name    string
		server  *server
		token   string
		ownKeys bool
	}
	vended, signed := way{"vended", vending, analyst, false}, way{"signed", signing, analyst, false}
	ownKeys, asAdmin := way{"own keys", signing, analyst, true}, way{"the admin's token", vending, adminToken, false}
	for name, ways := range map[string][]way{
		spark:     {vended, signed, asAdmin},
		pyiceberg: {vended, signed, asAdmin},
		duckdb:    {vended, ownKeys, asAdmin},
	} {
		t.Run(name, func(t *testing.T) {
			e := ownReader(t, name) // the shared Spark has started without the jar for S3
			for _, w := range ways {
				t.Run(w.name, func(t *testing.T) {
					printed := w.server.Run("connect", name, "--token", w.token)
					settings := withKeys.Replace(printed)
					equal(t, "whether it asks for keys", settings != printed, w.ownKeys)
					e.call(t, nil, "connect", settings)
					checkFlights(t, e.scan(t, "nyc.flights", nil))
					if w.token == analyst && e.try(t, nil, "scan", levels("nyc.closed"), nil) == nil {
						t.Error("it read a table without a grant")
					}
				})
			}
		})
	}
}
