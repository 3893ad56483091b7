package broker

import (
	"fmt"
	"math"
	"net"
	"strconv"

	"github.com/nats-io/nats-server/v2/server"
)

const ownAccount = "FRAZIL"

const configuration = `
max_payload: 8MB
max_pending: 512MB
accounts {
  ` + ownAccount + ` {
    jetstream: enabled
    exports: [
      {service: "$JS.API.>", response_type: stream}, {service: "$JS.ACK.>"}, {service: "$JS.FC.>"}, {service: "` + gatePrefix + `>"},
      {stream: "_INBOX.>"}, {stream: "` + NoticePrefix + `>"}, {stream: "` + LivePrefix + `>"}
    ]
  }
}`

func newOptions(c Config) (*server.Options, error) {
	host, portText, err := net.SplitHostPort(c.Listen)
	if err != nil {
		return nil, fmt.Errorf("--nats-listen must be HOST:PORT: %w", err)
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil {
		return nil, fmt.Errorf("--nats-listen must be HOST:PORT: %w", err)
	}
	options := &server.Options{}
	if err := options.ProcessConfigString(configuration); err != nil {
		return nil, err
	}
	if options.Host, options.Port = host, int(port); port == 0 {
		options.Port = server.RANDOM_PORT
	}
	options.TLSConfig, options.AuthTimeout = c.TLS, 15 // seconds, which allows for a slow hash or OIDC issuer
	options.DisableShortFirstPing = true               // a client that is still signing in takes a ping for an error
	options.ServerName, options.NoSigs = "frazil", true
	options.JetStream, options.StoreDir, options.SyncAlways = true, c.Dir, true
	// The default is a share of the disk that was free at start, which shrinks as the logs themselves grow.
	options.JetStreamMaxStore = math.MaxInt64 / 4
	options.JetStreamMaxMemory = 256 << 20
	return options, nil
}
