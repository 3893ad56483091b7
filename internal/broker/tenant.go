package broker

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats-server/v2/server"
)

// A tenant is a reader's own account, in which nobody else sees its replies. That imports only the requests that the
// reader may make, because a reply can be addressed to any subject, and no permission applies to it.
//
// A reader that loses a stream gets a new account, which leaves behind those imports and its pulls that still wait.
type tenant struct {
	Reader
	account *server.Account
	imports map[string]bool
}

// userOf gives a reader its account and permissions. The caller holds mu.
func (d *door) userOf(r Reader, own *server.Account) (*server.User, error) {
	permissions := &server.Permissions{Publish: &server.SubjectPermission{Allow: r.requests()}}
	var closed []server.StreamDetail
	if !r.Everything {
		all, err := d.server.JszAccount(&server.JSzOptions{Account: ownAccount, Streams: true, Consumer: true, Config: true})
		if err != nil {
			return nil, err
		}
		closed = slices.DeleteFunc(all.Streams, func(s server.StreamDetail) bool { return r.reads(s.Name) })
		permissions.Subscribe = &server.SubjectPermission{Allow: append(slices.Clip(r.Subjects), inboxPrefix+">"), Deny: pushedTo(r.inbox(), closed)}
	}
	t := d.tenants[r.Name]
	if t == nil || t.Everything != r.Everything || slices.ContainsFunc(closed, func(s server.StreamDetail) bool { return t.reads(s.Name) }) {
		var err error
		if t, err = d.newTenant(r, own); err != nil {
			return nil, err
		}
		d.tenants[r.Name] = t
	}
	t.Reader = r
	for _, subject := range permissions.Publish.Allow {
		if !t.imports[subject] {
			if err := t.account.AddServiceImport(own, subject, t.route(subject)); err != nil {
				return nil, err
			}
			t.imports[subject] = true
		}
	}
	return &server.User{Account: t.account, Permissions: permissions}, nil
}

func (d *door) newTenant(r Reader, own *server.Account) (*tenant, error) {
	d.opened++
	account, _ := d.server.LookupOrRegisterAccount(fmt.Sprint(r.Name, ".", d.opened))
	return &tenant{r, account, make(map[string]bool)}, errors.Join(account.AddStreamImport(own, r.inbox()+">", ""),
		account.AddStreamImport(own, NoticePrefix+">", ""), account.AddMappedStreamImport(own, LivePrefix+">", FeedPrefix+">"))
}

// pushedTo matches the subjects in an inbox to which some streams' consumers deliver. A push consumer outlives the grant
// that it was made under, and rests while nobody can subscribe to its subject.
func pushedTo(inbox string, streams []server.StreamDetail) (subjects []string) {
	for _, stream := range streams {
		for _, consumer := range stream.Consumer {
			if rest, inside := strings.CutPrefix(consumer.Config.DeliverSubject, inbox); inside {
				// The inbox's import would narrow a wildcard in place of the reader's name to that very subject.
				subjects = append(subjects, inboxPrefix+"*."+rest)
			}
		}
	}
	return subjects
}
