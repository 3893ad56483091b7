package broker

import (
	"crypto/rand"
	"fmt"
	"math"
	"net"
	"strconv"

	"github.com/nats-io/nats-server/v2/server"
)

const configuration = `
max_payload: 8MB
max_pending: 512MB
no_auth_user: reader
accounts {
  FRAZIL {
    jetstream: enabled
    users: [{user: frazil, password: %q}]
    exports: [
      {service: "$JS.API.>", response_type: stream}, {service: "$JS.ACK.>"}, {service: "$JS.FC.>"},
      {stream: "_INBOX.>"}, {stream: "frazil-appended.>"}, {stream: "` + LivePrefix + `>"}
    ]
  }
  READERS {
    users: [{user: reader, password: %q, permissions: {publish: {allow: [
      "$JS.API.INFO", "$JS.API.STREAM.NAMES", "$JS.API.STREAM.LIST", "$JS.API.STREAM.INFO.*",
      "$JS.API.STREAM.MSG.GET.*", "$JS.API.DIRECT.GET.>", "$JS.API.CONSUMER.>", "$JS.ACK.>", "$JS.FC.>"
    ]}}}]
    imports: [
      {service: {account: FRAZIL, subject: "$JS.API.>"}},
      {service: {account: FRAZIL, subject: "$JS.ACK.>"}},
      {service: {account: FRAZIL, subject: "$JS.FC.>"}},
      {stream: {account: FRAZIL, subject: "_INBOX.>"}},
      {stream: {account: FRAZIL, subject: "frazil-appended.>"}},
      {stream: {account: FRAZIL, subject: "` + LivePrefix + `>"}, to: "` + FeedPrefix + `>"}
    ]
  }
}`

func newOptions(dir, listen, password string) (*server.Options, error) {
	host, portText, err := net.SplitHostPort(listen)
	if err != nil {
		return nil, fmt.Errorf("--nats-listen must be HOST:PORT: %w", err)
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil {
		return nil, fmt.Errorf("--nats-listen must be HOST:PORT: %w", err)
	}
	options := &server.Options{}
	if err := options.ProcessConfigString(fmt.Sprintf(configuration, password, rand.Text())); err != nil {
		return nil, err
	}
	if options.Host, options.Port = host, int(port); port == 0 {
		options.Port = server.RANDOM_PORT
	}
	options.ServerName, options.NoSigs = "frazil", true
	options.JetStream, options.StoreDir, options.SyncAlways = true, dir, true
	// The default is a share of the disk that was free at start, which shrinks as the logs themselves grow.
	options.JetStreamMaxStore = math.MaxInt64 / 4
	options.JetStreamMaxMemory = 256 << 20
	return options, nil
}
