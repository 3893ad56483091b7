// Package engines gives the settings that connect each query engine to a server.
package engines

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/frazildb/frazil/api"
)

// What stands for an engine's own keys, where it can get neither credentials nor signatures from the server.
const (
	accessKey = "YOUR_ACCESS_KEY"
	secretKey = "YOUR_SECRET_KEY"
)

// A Server is what an engine must know of one.
type Server struct {
	URL   string
	Token string // empty, a bearer token, or a principal's NAME:SECRET
	api.Storage
}

func writers() map[string]func(Server) string {
	return map[string]func(Server) string{
		"spark": spark, "pyiceberg": pyiceberg, "duckdb": duckdb, "clickhouse": clickhouse,
		"trino": trino, "starrocks": starrocks, "doris": doris,
	}
}

// Names lists the engines.
func Names() []string { return slices.Sorted(maps.Keys(writers())) }

// Check refuses a name that is no engine's.
func Check(engine string) error {
	if writers()[strings.ToLower(engine)] == nil {
		return fmt.Errorf("the engine %q is none of %s", engine, strings.Join(Names(), ", "))
	}
	return nil
}

// Settings gives what to paste into an engine to read from a server.
func Settings(engine string, s Server) (string, error) {
	if err := Check(engine); err != nil {
		return "", err
	}
	pasted := s.URL + s.Token
	if s.S3 != nil {
		pasted += s.S3.Endpoint + s.S3.Region
	}
	// A terminal acts on these even between quotes.
	if strings.ContainsFunc(pasted, unicode.IsControl) {
		return "", errors.New("the token, the server's URL or the store's address has a control character, such as a line's end")
	}
	return writers()[strings.ToLower(engine)](s), nil
}

// hasCredential reports whether the token is for OAuth2's client credentials. No other kind of token has a colon.
func (s Server) hasCredential() bool { return strings.Contains(s.Token, ":") }

// tokenKind is Iceberg's name for the property that takes the token.
func (s Server) tokenKind() string {
	if s.hasCredential() {
		return "credential"
	}
	return "token"
}

func (s Server) tokenURL() string { return s.URL + "/v1/oauth/tokens" }

// folderNote gives a comment for an engine that runs on other machines, if the warehouse is a folder.
func (s Server) folderNote(marker string) string {
	if strings.HasPrefix(s.Warehouse, "s3://") {
		return ""
	}
	return marker + " Every node needs the warehouse folder at the same path.\n"
}

// keysNote gives the SQL comment that explains the placeholders, if an engine that cannot have requests signed needs them.
func (s Server) keysNote() string {
	if s.S3 == nil || s.S3.VendsCredentials {
		return ""
	}
	return "-- Fill in keys for the store, or start the server with --s3-role-arn so that it vends them.\n"
}
