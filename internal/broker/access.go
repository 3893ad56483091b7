package broker

import (
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

// recheckEvery is how soon an outside client is disconnected once what it may read has changed.
const recheckEvery = time.Second

// A Reader is an outside client, and what it may read.
type Reader struct {
	Name       string
	Everything bool
	Streams    []string
	Subjects   []string // to subscribe to
}

// Admit tells who holds a token, or why nobody does. A user and password come as "user:password".
type Admit func(ctx context.Context, token string) (Reader, error)

// A door authenticates the clients of one server.
type door struct {
	password string
	admit    Admit
	log      *slog.Logger
	server   *server.Server

	mu      sync.Mutex
	imports map[[2]string]bool // that each account has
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
	reader, err := d.admit(context.Background(), token)
	if err != nil {
		return false
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	account, err := d.accountOf(reader, own)
	if err != nil {
		d.log.Error("a client could not be given its account", "principal", reader.Name, "error", err)
		return false
	}
	d.guests[c.GetID()] = guest{token, reader}
	c.RegisterUser(&server.User{Account: account, Permissions: &server.Permissions{
		Publish: &server.SubjectPermission{Allow: reader.requests()}, Subscribe: reader.subscriptions(),
	}})
	return true
}

// requests gives the subjects of the requests that read. No wildcard stands before a stream's name, or a consumer with
// that name would open another stream.
func (r Reader) requests() []string {
	subjects := []string{"$JS.API.INFO"}
	if r.Everything {
		return append(subjects, "$JS.API.STREAM.NAMES", "$JS.API.STREAM.LIST", "$JS.API.STREAM.INFO.*", "$JS.API.STREAM.MSG.GET.*",
			"$JS.API.DIRECT.GET.>", "$JS.API.CONSUMER.>", "$JS.ACK.>", "$JS.FC.>")
	}
	for _, stream := range r.Streams {
		for pattern := range strings.FieldsSeq(`API.STREAM.INFO.%s API.STREAM.MSG.GET.%s API.DIRECT.GET.%s API.DIRECT.GET.%s.>
			API.CONSUMER.CREATE.%s API.CONSUMER.CREATE.%s.> API.CONSUMER.DURABLE.CREATE.%s.* API.CONSUMER.INFO.%s.* API.CONSUMER.DELETE.%s.*
			API.CONSUMER.NAMES.%s API.CONSUMER.LIST.%s API.CONSUMER.MSG.NEXT.%s.* API.CONSUMER.RESET.%s.* ACK.%s.> ACK._.*.%s.> FC.%s.> FC._.*.%s.>`) {
			subjects = append(subjects, "$JS."+fmt.Sprintf(pattern, stream))
		}
	}
	return subjects
}

func (r Reader) subscriptions() *server.SubjectPermission {
	if r.Everything {
		return nil
	}
	return &server.SubjectPermission{Allow: append(slices.Clip(r.Subjects), "_INBOX.>")}
}

// accountOf gives a reader's own account, in which nobody else sees its replies. That imports only the requests that the
// reader may make or once could, because a reply can be addressed to any subject, and no permission applies to it.
func (d *door) accountOf(r Reader, own *server.Account) (*server.Account, error) {
	name, pushed := "SOME_"+r.Name, "_INBOX."+r.Name+".>"
	if r.Everything {
		name, pushed = "ALL_"+r.Name, "_INBOX.>"
	}
	account, created := d.server.LookupOrRegisterAccount(name)
	var err error
	if created {
		err = errors.Join(account.AddStreamImport(own, pushed, ""), account.AddStreamImport(own, NoticePrefix+">", ""),
			account.AddMappedStreamImport(own, LivePrefix+">", FeedPrefix+">"))
	}
	for _, subject := range r.requests() {
		if key := [2]string{name, subject}; !d.imports[key] && err == nil {
			err = account.AddServiceImport(own, subject, subject)
			d.imports[key] = err == nil
		}
	}
	return account, err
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
