package broker

import (
	"context"
	"crypto/subtle"
	"log/slog"
	"maps"
	"reflect"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

// recheckEvery is how soon an outside client is disconnected once what it may read has changed.
const recheckEvery = time.Second

// Admit tells who holds a token, or why nobody does. A user and password come as "user:password".
type Admit func(ctx context.Context, token string) (Reader, error)

// A door authenticates the clients of one server.
type door struct {
	password string
	admit    Admit
	log      *slog.Logger
	server   *server.Server

	mu      sync.Mutex
	tenants map[string]*tenant // by reader's name
	opened  int                // counts the accounts
	guests  map[uint64]guest   // by connection
}

type guest struct {
	token string
	Reader
}

// Check implements server.Authentication.
func (d *door) Check(c server.ClientAuthentication) bool {
	options := c.GetOpts()
	own, err := d.server.LookupAccount(ownAccount)
	if err != nil || c.Kind() != server.CLIENT {
		return false
	}
	if subtle.ConstantTimeCompare([]byte(options.Password), []byte(d.password)) == 1 {
		c.RegisterUser(&server.User{Account: own})
		return true
	}
	token := options.Token
	if options.Username != "" {
		token = options.Username + ":" + options.Password
	}
	if _, err := d.admit(context.Background(), token); err != nil { // which is slow only the first time
		return false
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	reader, err := d.admit(context.Background(), token) // so that older rights never replace newer
	if err != nil {
		return false
	}
	user, err := d.userOf(reader, own)
	if err != nil {
		d.log.Error("a client could not be given its account", "principal", reader.Name, "error", err)
		return false
	}
	d.guests[c.GetID()] = guest{token, reader}
	c.RegisterUser(user)
	return true
}

// watch disconnects clients whose token or rights have changed, until ctx ends. They get the new rights by reconnecting.
func (d *door) watch(ctx context.Context) {
	poll(ctx, recheckEvery, func() bool {
		d.mu.Lock()
		maps.DeleteFunc(d.guests, func(id uint64, _ guest) bool { return d.server.GetClient(id) == nil })
		guests := maps.Clone(d.guests)
		d.mu.Unlock()
		for id, g := range guests {
			if now, err := d.admit(ctx, g.token); err != nil || !reflect.DeepEqual(now, g.Reader) {
				_ = d.server.DisconnectClientByID(id) // it may have left meanwhile
			}
		}
		return false
	})
}
