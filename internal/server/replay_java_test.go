package server_test

import (
	"fmt"
	"io"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/require"

	"github.com/frazildb/frazil/internal/server"
	"github.com/frazildb/frazil/internal/testkit"
	"github.com/frazildb/frazil/internal/testkit/s3test"
)

// A javaClient calls as Iceberg's Java client does, on which StarRocks and Doris are built.
type javaClient struct {
	guarded
	token     string
	endpoints []string
}

// startForEngines gives a server that vends credentials for a MinIO. It has the streaming table shop.orders.
func startForEngines(t *testing.T) guarded {
	g := guard(t, testkit.OnS3(s3test.Start(t)), func(c *server.Config) { c.Storage.Vending.RoleARN = s3test.Role })
	orders := pairs(g.Server, "shop.orders")
	orders.Commit(ids(1, 10, 0))
	orders.Commit(ids(1, 3, 1))
	return g
}

// connect creates a principal, and starts a catalog with its credential. It then renews the token, as Java does hourly.
func (g guarded) connect(name string, grants ...string) *javaClient {
	g.principal(name, grants...)
	c := &javaClient{guarded: g}
	c.signIn(url.Values{"grant_type": {"client_credentials"}, "client_id": {name}, "client_secret": {secret}, "scope": {"catalog"}})
	var config struct{ Endpoints []string }
	g.as(c.token, "GET", "/v1/config", "").Want(g.t, 200).Decode(g.t, &config)
	c.endpoints = config.Endpoints
	c.signIn(url.Values{
		"grant_type": {"urn:ietf:params:oauth:grant-type:token-exchange"}, "scope": {"catalog"},
		"subject_token": {c.token}, "subject_token_type": {"urn:ietf:params:oauth:token-type:access_token"},
	})
	return c
}

func (c *javaClient) signIn(form url.Values) {
	headers := []string{"Content-Type", "application/x-www-form-urlencoded"}
	if c.token != "" {
		headers = append(headers, "Authorization", "Bearer "+c.token)
	}
	var issued struct {
		Token    string `json:"access_token"`
		Type     string `json:"token_type"`
		Lifetime int    `json:"expires_in"`
	}
	testkit.Do(c.t, "POST", c.URL+"/v1/oauth/tokens", form.Encode(), headers...).Want(c.t, 200).Decode(c.t, &issued)
	require.Equal(c.t, "bearer", issued.Type)
	require.Positive(c.t, issued.Lifetime)
	c.token = issued.Token
}

// call sends a request to a path below /v1. Java sends none that the server has not advertised.
func (c *javaClient) call(method, path, body string) testkit.Answer {
	c.t.Helper()
	route, _, _ := strings.Cut(path, "?")
	require.True(c.t, slices.ContainsFunc(c.endpoints, func(endpoint string) bool {
		pattern := regexp.MustCompile(`\{\w+\}`).ReplaceAllString(strings.Replace(endpoint, "/v1/{prefix}", "", 1), "[^/]+")
		return regexp.MustCompile("^" + pattern + "$").MatchString(method + " " + route)
	}), "%s %s is not advertised", method, route)
	return testkit.Do(c.t, method, c.URL+"/v1"+path, body, "Authorization", "Bearer "+c.token,
		"Content-Type", "application/json", "X-Iceberg-Access-Delegation", "vended-credentials")
}

// list gives the names of namespaces, tables or views. Java asks for a first page, and refuses a null list.
func (c *javaClient) list(path string) (names []string) {
	c.t.Helper()
	var listed struct {
		Namespaces  [][]string
		Identifiers []struct{ Name string }
		Next        *string `json:"next-page-token"`
	}
	separator := "?"
	if strings.Contains(path, "?") {
		separator = "&"
	}
	c.call("GET", path+separator+"pageToken=", "").Want(c.t, 200).Decode(c.t, &listed)
	require.True(c.t, listed.Namespaces != nil || listed.Identifiers != nil)
	require.Nil(c.t, listed.Next, "Java takes even an empty token for a further page")
	for _, levels := range listed.Namespaces {
		names = append(names, strings.Join(levels, "."))
	}
	for _, id := range listed.Identifiers {
		names = append(names, id.Name)
	}
	return names
}

// A delegated is a loaded table. Both engines hand its config to their back ends, and not its storage-credentials.
type delegated struct {
	File     string `json:"metadata-location"`
	Config   map[string]string
	Metadata struct {
		Location  string
		Snapshots []struct {
			List    string `json:"manifest-list"`
			Summary map[string]string
		}
	}
}

func (c *javaClient) table(answer testkit.Answer) (d delegated) {
	c.t.Helper()
	answer.Want(c.t, 200).Decode(c.t, &d)
	return d
}

// create sends the nulls and the empty spec that Java does.
func (c *javaClient) create(namespace, name, properties string) delegated {
	c.t.Helper()
	return c.table(c.call("POST", "/namespaces/"+namespace+"/tables", fmt.Sprintf(`{"name": %q, "location": null, "schema": %s,
		"partition-spec": {"spec-id": 0, "fields": []}, "write-order": null, "properties": {%s}, "stage-create": false}`, name, schemaJSON, properties)))
}

// store is what a back end makes of the config, with the property that it takes the region from.
func (d delegated) store(t *testing.T, region string) *s3.Client {
	require.Equal(t, []string{s3test.Region, "true"}, []string{d.Config[region], d.Config["s3.path-style-access"]})
	require.NotEmpty(t, d.Config["s3.session-token"], "StarRocks ignores keys that come without one")
	return s3test.Endpoint(d.Config["s3.endpoint"]).Client(d.Config["s3.access-key-id"], d.Config["s3.secret-access-key"], d.Config["s3.session-token"])
}

func keyOf(location string) *string {
	return new(strings.TrimPrefix(location, "s3://"+s3test.Bucket+"/"))
}

// readsAll reads the end of each of the table's files, as a reader of footers does.
func (d delegated) readsAll(t *testing.T, store *s3.Client) {
	files := d.files(t)
	require.Contains(t, files, d.Metadata.Snapshots[0].List)
	for _, location := range files {
		object, err := store.GetObject(t.Context(), &s3.GetObjectInput{Bucket: new(s3test.Bucket), Key: keyOf(location), Range: new("bytes=-8")})
		require.NoError(t, err)
		_, err = io.Copy(io.Discard, object.Body)
		require.NoError(t, err)
		require.NoError(t, object.Body.Close())
	}
}

// write stores a data file, as a back end's INSERT does.
func (d delegated) write(t *testing.T, store *s3.Client) error {
	_, err := store.PutObject(t.Context(), &s3.PutObjectInput{
		Bucket: new(s3test.Bucket), Key: keyOf(d.Metadata.Location + "/data/inserted.parquet"), Body: strings.NewReader("rows"),
	})
	return err
}

func (d delegated) files(t *testing.T) []string {
	files, err := s3test.List(t.Context(), d.Metadata.Location)
	require.NoError(t, err)
	return files
}
