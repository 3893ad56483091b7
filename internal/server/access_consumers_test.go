package server_test

import (
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/frazildb/frazil/internal/broker"
)

func TestAPushConsumerDeliversOnlyToItsMakersInbox(t *testing.T) {
	g := guard(t)
	own, other := pairs(g.Server, "a.own", `"buckets": 1`), pairs(g.Server, "a.other", `"buckets": 1`)
	other.Set("frazil.changelog.json", "true")
	own.Put(ids(1, 1, 666))
	stream, target := own.Info().Changelog.Stream, broker.LivePrefix+"a.other"
	bob, _, _ := outsider(t, g.Server, nats.Token(g.principal("bob", onTable("read", "a.other"))))
	live, err := bob.SubscribeSync(other.Info().Changelog.JSONSubject)
	require.NoError(t, err)
	require.NoError(t, bob.Flush())

	for token, subjects := range map[string][]string{
		g.principal("ann", onTable("read", "a.own")): {target, broker.NoticePrefix + "x", "_INBOX.bob.x", "_INBOX.anna.x", "_INBOX.x"},
		g.principal("all", `{"right": "read"}`):      {target, broker.NoticePrefix + "x", "$JS.API.DIRECT.GET." + stream},
	} {
		conn, js, _ := outsider(t, g.Server, nats.Token(token))
		for _, subject := range subjects {
			_, err := js.CreatePushConsumer(t.Context(), stream, jetstream.ConsumerConfig{DeliverSubject: subject})
			require.ErrorContains(t, err, "must start with _INBOX.", subject)
		}
		for api, name := range map[string]string{"CREATE." + stream: "", "CREATE." + stream + ".d.frazil.log.x": "d", "DURABLE.CREATE." + stream + ".d": "d"} {
			body := `{"stream_name": "` + stream + `", "config": {"durable_name": "` + name + `", "Deliver_Subject": "` + target + `"}}`
			answer, err := conn.RequestWithContext(t.Context(), "$JS.API.CONSUMER."+api, []byte(body))
			require.NoError(t, err)
			require.Contains(t, string(answer.Data), "must start with _INBOX.", api)
		}
	}
	other.Put(ids(1, 1, 1))
	event, err := live.NextMsgWithContext(t.Context())
	require.NoError(t, err)
	require.Contains(t, string(event.Data), `"table":"a.other"`)
}

// consumeNew makes a durable consumer of the messages to come, which pushes to a subject unless that is empty.
func consumeNew(t *testing.T, js jetstream.JetStream, stream, name, to string) {
	config := jetstream.ConsumerConfig{Durable: name, DeliverSubject: to, AckPolicy: jetstream.AckNonePolicy, DeliverPolicy: jetstream.DeliverNewPolicy}
	var err error
	if to == "" {
		_, err = js.CreateConsumer(t.Context(), stream, config)
	} else {
		_, err = js.CreatePushConsumer(t.Context(), stream, config)
	}
	require.NoError(t, err)
}

func TestConsumersDoNotOutliveAGrant(t *testing.T) {
	for name, grant := range map[string]struct{ given, revoked string }{
		"table": {onTable("read", "a.lost"), "?table=a.lost"}, "catalog": {`{"right": "read"}`, ""},
	} {
		t.Run(name, func(t *testing.T) {
			g := guard(t)
			lost, kept := pairs(g.Server, "a.lost", `"buckets": 1`), pairs(g.Server, "a.kept", `"buckets": 1`)
			stream, token := lost.Info().Changelog.Stream, nats.Token(g.principal("ann", grant.given, onTable("read", "a.kept")))
			first, js, _ := outsider(t, g.Server, token)
			consumeNew(t, js, stream, "push", "_INBOX.ann.lost.x")
			consumeNew(t, js, kept.Info().Changelog.Stream, "push", "_INBOX.ann.kept")
			consumeNew(t, js, stream, "pull", "")
			_, err := first.SubscribeSync("_INBOX.pulled")
			require.NoError(t, err)
			require.NoError(t, first.PublishRequest("$JS.API.CONSUMER.MSG.NEXT."+stream+".pull", "_INBOX.pulled", []byte(`{"batch": 100}`)))
			require.NoError(t, first.Flush())
			closed := first.StatusChanged(nats.CLOSED)
			g.Do("DELETE", "/api/v1/principals/ann/grants"+grant.revoked, "").Want(t, 200)

			value := 0
			// heard gives the subjects of the subscriptions that get a new row of either table.
			heard := func(rows int) (subjects []string) {
				conn, _, _ := outsider(t, g.Server, token)
				defer conn.Close()
				messages := make(chan *nats.Msg, 100)
				for _, subject := range []string{"_INBOX.ann.lost.x", "_INBOX.*.lost.x", "_INBOX.ann.lost.*", "_INBOX.*.lost.>", "_INBOX.ann.kept", "_INBOX.pulled"} {
					_, err := conn.ChanSubscribe(subject, messages)
					require.NoError(t, err)
				}
				require.NoError(t, conn.Flush())
				if closed != nil {
					// The old connection lasts a moment more, and must not use it to set up another.
					_ = first.PublishRequest("$JS.API.CONSUMER.DURABLE.CREATE."+stream+".late", "_INBOX.late",
						[]byte(`{"stream_name": "`+stream+`", "config": {"durable_name": "late", "deliver_subject": "_INBOX.ann.kept"}}`))
					<-closed
					closed = nil
				}
				value++
				lost.Put(ids(1, 1, value))
				kept.Put(ids(1, 1, value))
				for patience := time.Minute; ; {
					select {
					case msg := <-messages:
						if len(msg.Data) > 0 || msg.Sub.Subject != "_INBOX.ann.kept" {
							subjects = append(subjects, msg.Sub.Subject)
						}
						if len(subjects) >= rows {
							patience = 300 * time.Millisecond
						}
					case <-time.After(patience):
						return subjects
					}
				}
			}
			require.Equal(t, []string{"_INBOX.ann.kept"}, heard(1))
			g.Restart()
			require.Equal(t, []string{"_INBOX.ann.kept"}, heard(1))
			g.Do("POST", "/api/v1/principals/ann/grants", onTable("read", "a.lost")).Want(t, 200)
			require.Contains(t, heard(5), "_INBOX.ann.lost.x", "the consumer goes on once the grant is back")
		})
	}
}
