package warehouse_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/frazildb/frazil/internal/fault"
	"github.com/frazildb/frazil/internal/testkit/s3test"
	"github.com/frazildb/frazil/internal/warehouse"
)

type calls = map[string]int

func TestS3ThroughAProxy(t *testing.T) {
	minio := s3test.Start(t)
	for name, test := range map[string]func(*testing.T, warehouse.Store, *s3test.Proxy){
		"calls": testCalls, "checksums": testChecksums, "retries": testRetries, "quota": testQuota, "outage": testOutage,
	} {
		t.Run(name, func(t *testing.T) {
			proxy := minio.Proxy(t)
			test(t, open(t, warehouse.Config{Root: s3test.Root + "/" + name, S3: proxy.Config()}), proxy)
		})
	}
	uploads, err := minio.Client(s3test.AccessKey, s3test.SecretKey, "").ListMultipartUploads(t.Context(),
		&s3.ListMultipartUploadsInput{Bucket: new(s3test.Bucket), Prefix: new("warehouse/outage/large")})
	require.NoError(t, err)
	require.Empty(t, uploads.Uploads)
}

func testCalls(t *testing.T, s warehouse.Store, proxy *s3test.Proxy) {
	small, large := s.Root()+"/small", s.Root()+"/large"
	proxy.TakeCalls()
	require.NoError(t, warehouse.Put(t.Context(), s, small, noise(mib)))
	require.NoError(t, warehouse.Put(t.Context(), s, large, noise(17*mib)))
	require.Equal(t, calls{"PutObject": 1, "CreateMultipartUpload": 1, "UploadPart": 3, "CompleteMultipartUpload": 1}, proxy.TakeCalls())
	for location, gets := range map[string]int{small: 1, large: 3} {
		_, err := warehouse.Get(t.Context(), s, location)
		require.NoError(t, err)
		require.Equal(t, calls{"GetObject": gets}, proxy.TakeCalls())
	}
	f, err := s.Open(t.Context(), large)
	require.NoError(t, err)
	ranges := []warehouse.Range{{Offset: 9000, Length: 100}, {Offset: 0, Length: 100}, {Offset: 5 * mib, Length: 100}}
	for limit, gets := range map[int64]int{mib: 2, 300: 3} { // the gap between the first two counts against the limit
		require.NoError(t, f.Prefetch(limit, slices.Values(ranges)))
		for _, r := range ranges {
			_, err := f.ReadAt(make([]byte, r.Length), r.Offset)
			require.NoError(t, err)
		}
		require.Equal(t, calls{"GetObject": gets}, proxy.TakeCalls())
	}
}

// testChecksums stands for the stores that know only Content-MD5.
func testChecksums(t *testing.T, s warehouse.Store, proxy *s3test.Proxy) {
	proxy.Decide(func(r *http.Request) s3test.Fate {
		for name := range r.Header {
			assert.NotRegexp(t, "Checksum|Trailer|Content-Encoding", name, s3test.Operation(r))
		}
		if r.Method == http.MethodPut || s3test.Operation(r) == "DeleteObjects" {
			assert.NotEmpty(t, r.Header.Get("Content-MD5"), s3test.Operation(r))
		}
		return s3test.Pass
	})
	roundTrip(t, s, "f", 10)
	roundTrip(t, s, "g", 8*mib+1)
}

func roundTrip(t *testing.T, s warehouse.Store, name string, size int) {
	dir, content := s.Root()+"/"+name, noise(size)
	require.NoError(t, warehouse.Put(t.Context(), s, dir+"/f", content))
	read, err := warehouse.Get(t.Context(), s, dir+"/f")
	require.NoError(t, err)
	require.True(t, slices.Equal(content, read))
	requireFiles(t, s, dir, 1)
	require.NoError(t, s.RemoveAll(t.Context(), dir))
	requireFiles(t, s, dir, 0)
}

// failFirst gives the first attempt of every call a fate.
func failFirst(proxy *s3test.Proxy, fate s3test.Fate) {
	var seen sync.Map
	proxy.Decide(func(r *http.Request) s3test.Fate {
		if _, again := seen.LoadOrStore(r.Header.Get("Amz-Sdk-Invocation-Id"), true); again {
			return s3test.Pass
		}
		return fate
	})
}

func testRetries(t *testing.T, s warehouse.Store, proxy *s3test.Proxy) {
	for _, fate := range []s3test.Fate{s3test.Throttle, s3test.Drop, s3test.FailAfter, s3test.DropAfter, s3test.Truncate} {
		failFirst(proxy, fate)
		roundTrip(t, s, "f", 1000)
		roundTrip(t, s, "g", 8*mib+1)
	}
}

// The SDK's own quota would end after a hundred retries that are under way together.
func testQuota(t *testing.T, s warehouse.Store, proxy *s3test.Proxy) {
	proxy.Decide(func(r *http.Request) s3test.Fate {
		if attempt := r.Header.Get("Amz-Sdk-Request"); strings.Contains(attempt, "attempt=1") || strings.Contains(attempt, "attempt=2") {
			return s3test.Throttle
		}
		return s3test.Pass
	})
	var listing errgroup.Group
	for range 200 {
		listing.Go(func() error {
			_, err := s.List(t.Context(), s.Root()+"/none")
			return err
		})
	}
	require.NoError(t, listing.Wait())
}

func testOutage(t *testing.T, s warehouse.Store, proxy *s3test.Proxy) {
	var parts atomic.Int32
	proxy.Decide(func(r *http.Request) s3test.Fate {
		switch operation := s3test.Operation(r); {
		case operation == "UploadPart" && parts.Add(1) > 1:
			return s3test.Deny
		case operation == "GetObject":
			return s3test.Drop
		}
		return s3test.Pass
	})
	taken, part := 0, make([]byte, 8*mib)
	_, err := s.Write(t.Context(), s.Root()+"/large", func(w io.Writer) (err error) {
		for ; err == nil && taken < 100; taken++ {
			_, err = w.Write(part)
		}
		return err
	})
	require.ErrorIs(t, err, fault.Unavailable)
	require.ErrorContains(t, err, "AccessDenied")
	require.Less(t, taken, 20, "the writer is stopped, and not buffered")
	require.Equal(t, 1, proxy.TakeCalls()["AbortMultipartUpload"])

	_, err = warehouse.Get(t.Context(), s, s.Root()+"/large")
	require.ErrorIs(t, err, fault.Unavailable)
	require.NotErrorIs(t, err, io.EOF, "a closed connection is not the end of the file")
}

func TestWrongSettingsFailAtOnceWithTheRemedy(t *testing.T) {
	minio := s3test.Start(t)
	website := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html></html>") }))
	defer website.Close()
	readOnly, dead := minio.Proxy(t), minio.Proxy(t)
	readOnly.Decide(func(r *http.Request) s3test.Fate {
		return map[string]s3test.Fate{http.MethodPut: s3test.Deny}[r.Method]
	})
	dead.Decide(func(*http.Request) s3test.Fate { return s3test.Drop })
	profile := filepath.Join(t.TempDir(), "config")
	require.NoError(t, os.WriteFile(profile, []byte("[default]\ncredential_process = echo "+s3test.SecretKey), 0o600))
	for _, c := range []struct {
		remedy, root string
		endpoint     s3test.Endpoint
		environment  map[string]string
	}{
		{"create the bucket", "s3://missing/w", minio, nil},
		{"must be s3://bucket/prefix", "s3://key:" + s3test.SecretKey + "@lake/w", minio, nil},
		{"does not accept the keys", s3test.Root, minio, map[string]string{"AWS_ACCESS_KEY_ID": "nobody"}},
		{"does not accept the keys", s3test.Root, minio, map[string]string{"AWS_SECRET_ACCESS_KEY": s3test.SecretKey + "!"}},
		{"found no keys", s3test.Root, minio, map[string]string{"AWS_ACCESS_KEY_ID": ""}},
		{"credential_process failed", s3test.Root, minio, map[string]string{"AWS_ACCESS_KEY_ID": "", "AWS_CONFIG_FILE": profile}},
		{"allow s3:PutObject", s3test.Root, readOnly.Endpoint, nil},
		{"check that --s3-endpoint", s3test.Root, dead.Endpoint, nil},
		{"check that --s3-endpoint", s3test.Root, s3test.Endpoint(website.URL), nil},
		{"must be a URL", s3test.Root, minio[len("http://"):], nil},
		{"must be a URL", s3test.Root, "http://key:" + s3test.SecretKey + "@" + minio[len("http://"):], nil},
	} {
		t.Run(c.remedy, func(t *testing.T) {
			for name, value := range c.environment {
				t.Setenv(name, value)
			}
			_, err := warehouse.Open(t.Context(), warehouse.Config{Root: c.root, S3: c.endpoint.Config()})
			require.ErrorContains(t, err, c.remedy)
			require.NotContains(t, err.Error(), s3test.SecretKey)
		})
	}
	open(t, warehouse.Config{Root: t.TempDir(), Allowed: []string{s3test.Root}, S3: readOnly.Config()})
	whole := open(t, warehouse.Config{Root: "s3a://lake/", S3: minio.Config()})
	require.Equal(t, "s3://lake", whole.Root())
	left, err := s3test.List(t.Context(), whole.Root())
	require.NoError(t, err)
	require.Empty(t, left)
}
