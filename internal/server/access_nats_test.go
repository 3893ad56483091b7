package server_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/frazildb/frazil/changelog"
	"github.com/frazildb/frazil/client"
	"github.com/frazildb/frazil/internal/server"
)

func TestOnNATSAPrincipalReadsOnlyItsTables(t *testing.T) {
	g := guard(t)
	own, other := pairs(g.Server, "a.own", `"buckets": 1`), pairs(g.Server, "a.other", `"buckets": 1`)
	own.Set("frazil.changelog.json", "true")
	other.Set("frazil.changelog.json", "true")
	mine, theirs := own.Info().Changelog, other.Info().Changelog
	g.principal("ann", onTable("read", "a.own"))
	for _, wrong := range []nats.Option{nats.Name("no token"), nats.Token("wrong"), nats.UserInfo("ann", "wrong"), nats.UserInfo("frazil", "")} {
		_, err := nats.Connect(g.NATSURL, wrong, nats.Timeout(time.Minute))
		require.ErrorIs(t, err, nats.ErrAuthorization)
	}
	conn, js, refusals := outsider(t, g.Server, nats.UserInfo("ann", secret), nats.CustomInboxPrefix("_INBOX.ann"))
	overheard, err := conn.SubscribeSync("_INBOX.>")
	require.NoError(t, err)
	live, err := conn.SubscribeSync(mine.JSONSubject)
	require.NoError(t, err)
	require.NoError(t, conn.Flush())
	other.Put(ids(1, 1, 666))
	own.Put(ids(1, 1, 1))

	// The admin reads the other table in every way, and none of that reaches ann.
	admin, adminJS, _ := outsider(t, g.Server, nats.Token(adminToken))
	for _, reader := range []struct {
		conn   *nats.Conn
		js     jetstream.JetStream
		stream string
	}{{admin, adminJS, theirs.Stream}, {conn, js, mine.Stream}} {
		pull, err := reader.js.CreateConsumer(t.Context(), reader.stream, jetstream.ConsumerConfig{Durable: "c"})
		require.NoError(t, err)
		msg, err := pull.Next()
		require.NoError(t, err)
		require.NoError(t, msg.DoubleAck(t.Context()))
		legacy, err := reader.conn.JetStream()
		require.NoError(t, err)
		pushed, err := legacy.SubscribeSync("", nats.BindStream(reader.stream), nats.OrderedConsumer())
		require.NoError(t, err)
		_, err = pushed.NextMsgWithContext(t.Context())
		require.NoError(t, err)
		log, err := changelog.Open(t.Context(), reader.conn, reader.stream)
		require.NoError(t, err)
		_, err = log.Last(t.Context(), 0, 0)
		require.NoError(t, err)
	}
	event, err := live.NextMsgWithContext(t.Context())
	require.NoError(t, err)
	require.Contains(t, string(event.Data), `"v":1`)

	for _, forbidden := range []string{
		"$JS.API.STREAM.INFO." + theirs.Stream, "$JS.API.DIRECT.GET." + theirs.JSONStream, "$JS.API.STREAM.MSG.GET.FRAZIL_PROGRESS", "$JS.API.STREAM.LIST",
		"$JS.API.CONSUMER.MSG.NEXT." + theirs.Stream + ".c", "$JS.API.CONSUMER.CREATE." + theirs.Stream + "." + mine.Stream + ".x",
		"$JS.ACK." + theirs.Stream + ".c." + mine.Stream + ".1.1.1.1", "$JS.API.STREAM.PURGE." + mine.Stream,
	} {
		require.NoError(t, conn.PublishRequest(forbidden, conn.NewInbox(), []byte("{}")))
		require.ErrorIs(t, <-refusals, nats.ErrPermissionViolation, forbidden)
	}
	for _, forbidden := range []string{theirs.JSONSubject, "frazil.changes.>", "frazil-appended.>", ">"} {
		_, err := conn.SubscribeSync(forbidden)
		require.NoError(t, err)
		require.ErrorIs(t, <-refusals, nats.ErrPermissionViolation, forbidden)
	}
	// An empty answer, as a control record's is, that is addressed to a request is not that request.
	for _, c := range []*nats.Conn{conn, admin} {
		require.NoError(t, c.PublishRequest("$JS.API.DIRECT.GET."+mine.Stream, "$JS.API.STREAM.DELETE."+theirs.Stream, []byte(`{"seq":1}`)))
		_, err = c.RequestWithContext(t.Context(), "$JS.API.DIRECT.GET."+mine.Stream, []byte(`{"seq":1}`))
		require.NoError(t, err)
	}
	other.Sound(1)
	for pending, _, _ := overheard.Pending(); pending > 0; pending-- {
		msg, err := overheard.NextMsg(0)
		require.NoError(t, err)
		require.NotContains(t, msg.Subject+msg.Reply+string(msg.Data), strings.TrimPrefix(theirs.Stream, "FRAZIL_LOG_"))
	}

	closed := conn.StatusChanged(nats.CLOSED)
	g.Do("DELETE", "/api/v1/principals/ann/grants?table=a.own", "").Want(t, 200)
	<-closed
	conn, _, refusals = outsider(t, g.Server, nats.Token("ann:"+secret))
	require.NoError(t, conn.PublishRequest("$JS.API.STREAM.INFO."+mine.Stream, conn.NewInbox(), nil))
	require.ErrorIs(t, <-refusals, nats.ErrPermissionViolation)
}

func TestTLS(t *testing.T) {
	lender := httptest.NewTLSServer(nil) // of a certificate for 127.0.0.1
	lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	config := server.Private(t.TempDir())
	config.Access.Token, config.Access.TLSCert, config.Access.TLSKey = adminToken, filepath.Join(t.TempDir(), "cert"), filepath.Join(t.TempDir(), "key")
	require.NoError(t, os.WriteFile(config.Access.TLSCert, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}), 0o600))
	require.NoError(t, os.WriteFile(config.Access.TLSKey, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	s, err := server.Start(t.Context(), config)
	require.NoError(t, err)
	defer s.Close()

	c, err := client.New(s.URL, client.WithToken(adminToken), client.WithHTTPClient(lender.Client()))
	require.NoError(t, err)
	defer c.Close()
	_, err = c.Tables(t.Context())
	require.NoError(t, err)
	plain, err := http.Get(strings.Replace(s.URL, "https", "http", 1) + "/healthz")
	require.NoError(t, err)
	require.NoError(t, plain.Body.Close())
	require.Equal(t, 400, plain.StatusCode)

	conn, err := nats.Connect(s.NATSURL, nats.Token(adminToken), nats.RootCAs(config.Access.TLSCert))
	require.NoError(t, err)
	defer conn.Close()
	require.True(t, conn.TLSRequired())
	_, err = nats.Connect(s.NATSURL, nats.Token(adminToken), nats.Secure(&tls.Config{RootCAs: x509.NewCertPool()}))
	require.ErrorContains(t, err, "certificate")
}
