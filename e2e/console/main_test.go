//go:build console

// Package console_test uses the console as a person would, in headless Chromium, against the binary. The script "run"
// installs the browser.
package console_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/frazildb/frazil/e2e/internal/binary"
)

var (
	frazil  binary.Binary
	browser context.Context // one process serves all the tests, each in a profile of its own
)

func TestMain(m *testing.M) {
	program := os.Getenv("FRAZIL_TEST_CHROMIUM")
	if program == "" {
		fmt.Fprintln(os.Stderr, "run these tests with e2e/console/run, which installs Chromium")
		os.Exit(1)
	}
	allocator, stop := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(program), chromedp.DisableGPU, chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("hide-scrollbars", true),
		// The browser reaches nothing but the tests' servers.
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("disable-background-networking", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
	)...)
	defer stop()
	var quit context.CancelFunc
	browser, quit = chromedp.NewContext(allocator)
	defer quit()
	if err := chromedp.Do(browser); err != nil {
		panic(fmt.Sprintf("%s did not start: %v", program, err))
	}
	frazil.Main(m)
}

const adminToken = "the-admins-own-token"

// A server is a frazil process, which a test sets up and inspects behind the console's back.
type server struct {
	*binary.Server
	t     *testing.T
	token string
}

func serve(t *testing.T, flags ...string) server {
	return server{Server: frazil.Serve(t, flags...), t: t}
}

func serveWithToken(t *testing.T) server {
	return server{frazil.Serve(t, "--token", adminToken), t, adminToken}
}

// try sends a request, and gives the answer with its body read.
func (s server) try(method, path, body string, header http.Header) (int, http.Header, string) {
	s.t.Helper()
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.URL+path, strings.NewReader(body))
	require.NoError(s.t, err)
	if header != nil {
		request.Header = header
	}
	if s.token != "" {
		request.Header.Set("Authorization", "Bearer "+s.token)
	}
	response, err := http.DefaultClient.Do(request)
	require.NoError(s.t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	require.NoError(s.t, err)
	return response.StatusCode, response.Header, string(answer)
}

// call sends a request that must succeed.
func (s server) call(method, path, body string) string {
	s.t.Helper()
	status, _, answer := s.try(method, path, body, nil)
	require.Less(s.t, status, 300, answer)
	return answer
}

func tablePath(name string) string { return "/api/v1/tables/" + url.PathEscape(name) }

// tablePage gives what follows the # in the address of a table's page.
func tablePage(name, tab string) string { return "/tables/" + url.PathEscape(name) + "/" + tab }

// create makes a table with the key id and the column note.
func (s server) create(name string) {
	s.t.Helper()
	s.call("POST", "/api/v1/tables", fmt.Sprintf(`{"name": %q, "primary_key": ["id"], "buckets": 1,
		"columns": [{"name": "id", "type": "long"}, {"name": "note", "type": "string"}]}`, name))
}

func (s server) write(table, rows string) {
	s.t.Helper()
	s.call("POST", tablePath(table)+"/rows", rows)
}

// createPlain makes what only Iceberg's API can: a plain table and a view, in a namespace that exists.
func (s server) createPlain(namespace, table, view, sql string) {
	s.t.Helper()
	const schema = `{"type": "struct", "schema-id": 0, "fields": [{"id": 1, "name": "id", "type": "long", "required": true},
		{"id": 2, "name": "tags", "required": false, "type": {"type": "list", "element-id": 3, "element": "string", "element-required": false}}]}`
	path := "/v1/namespaces/" + url.QueryEscape(namespace)
	s.call("POST", path+"/tables", fmt.Sprintf(`{"name": %q, "schema": %s}`, table, schema))
	s.call("POST", path+"/views", fmt.Sprintf(`{"name": %q, "schema": %s, "properties": {}, "view-version": {"version-id": 1, "schema-id": 0,
		"timestamp-ms": 1774967400000, "summary": {}, "default-namespace": [%q], "representations": [{"type": "sql", "dialect": "spark", "sql": %q}]}}`,
		view, schema, namespace, sql))
}

func tempFile(t *testing.T, name, content string) string {
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// tabs gives each tab of a table's page, with a text that it shows once it has loaded.
func tabs() [][2]string {
	return [][2]string{
		{"", "Snapshot timeline"}, {"changes", "Newest first"}, {"lookup", "Look up"}, {"schema", "Field id"}, {"storage", "Partitions"},
		{"snapshots", "Committed"}, {"consumers", "The log on NATS"}, {"rejected", "Rejected rows"}, {"connect", "spark-sql"},
	}
}
