package engines_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazildb/frazil/api"
	"github.com/frazildb/frazil/internal/engines"
)

const (
	url        = "https://frazil.example"
	credential = `etl:it's-"$HOME"-\n-` + "`false`"
)

func settings(t *testing.T, engine, token string, s3 *api.S3) string {
	t.Helper()
	storage := api.Storage{Warehouse: "file:///lake", S3: s3}
	if s3 != nil {
		storage.Warehouse = "s3://lake"
	}
	text, err := engines.Settings(engine, engines.Server{URL: url, Token: token, Storage: storage})
	require.NoError(t, err)
	return text
}

func TestAShellPassesTheSecretToSpark(t *testing.T) {
	command := strings.Replace(settings(t, "spark", credential, nil), "spark-sql", `printf '%s\n'`, 1)
	words, err := exec.Command("sh", "-c", command).Output()
	require.NoError(t, err)
	require.Contains(t, strings.Split(string(words), "\n"), "spark.sql.catalog.frazil.credential="+credential)
}

// The other engines are run by the tests in e2e/engines.
func TestStarRocksAndDoris(t *testing.T) {
	minio := &api.S3{Endpoint: "http://minio:9000", Region: "us-east-1", PathStyle: true, VendsCredentials: true}
	const quoted = `'etl:it\'s-"$HOME"-\\n-` + "`false`'"
	for engine, lines := range map[string][]string{
		"starrocks": {
			"'iceberg.catalog.security' = 'oauth2'", "'iceberg.catalog.oauth2.credential' = " + quoted,
			"'iceberg.catalog.vended-credentials-enabled' = 'true'", "'aws.s3.endpoint' = 'http://minio:9000'", "'aws.s3.enable_path_style_access' = 'true'",
		},
		"doris": {
			"'iceberg.rest.security.type' = 'oauth2'", "'iceberg.rest.oauth2.credential' = " + quoted,
			"'iceberg.rest.vended-credentials-enabled' = 'true'", "'s3.endpoint' = 'http://minio:9000'", "'use_path_style' = 'true'",
		},
	} {
		for _, line := range lines {
			require.Contains(t, settings(t, engine, credential, minio), "\n  "+line+",\n")
		}
		require.Contains(t, settings(t, engine, "a-bearer-token", nil), ".oauth2.token' = 'a-bearer-token'")
		require.NotContains(t, settings(t, engine, "", nil), "oauth2")
		require.Contains(t, settings(t, engine, "", nil), "warehouse folder")
		require.NotContains(t, settings(t, engine, "", minio), "warehouse folder")
		require.NotContains(t, settings(t, engine, "", &api.S3{Region: "eu-west-1"}), "endpoint")
	}
}

func TestKeysAreAskedForOnlyWhereTheServerCannotHelp(t *testing.T) {
	asking := func(s3 *api.S3) (names []string) {
		for _, engine := range engines.Names() {
			if strings.Contains(settings(t, engine, credential, s3), "YOUR_SECRET_KEY") {
				names = append(names, engine)
			}
		}
		return names
	}
	require.Empty(t, asking(nil))
	require.Equal(t, []string{"trino"}, asking(&api.S3{VendsCredentials: true}))
	require.Equal(t, []string{"clickhouse", "doris", "duckdb", "starrocks", "trino"}, asking(&api.S3{}))
}

func TestControlCharactersAreRefused(t *testing.T) {
	for _, s := range []engines.Server{{URL: url, Token: "token\r"}, {URL: url, Storage: api.Storage{S3: &api.S3{Region: "a\nb=c"}}}} {
		_, err := engines.Settings("trino", s)
		require.ErrorContains(t, err, "control character")
	}
}
