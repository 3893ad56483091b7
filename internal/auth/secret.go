package auth

import (
	"context"
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"

	"github.com/frazildb/frazil/catalog"
)

// iterations makes a stolen catalog slow to guess secrets against.
const iterations = 600_000

func hash(secret string, s *catalog.Secret) ([]byte, error) {
	return pbkdf2.Key(sha256.New, secret, s.Salt, s.Iterations, sha256.Size)
}

func newSecret(secret string) (s *catalog.Secret, err error) {
	s = &catalog.Secret{Iterations: iterations, Salt: []byte(rand.Text()), TokenKey: []byte(rand.Text() + rand.Text())}
	s.Hash, err = hash(secret, s)
	return s, err
}

// fromSecret takes the slow hash only until it has seen the right secret once.
func (a *Authority) fromSecret(ctx context.Context, p *principal, secret string) (Caller, error) {
	if p == nil || p.Secret == nil {
		return Caller{}, errUnknown
	}
	quick := sha256.Sum256([]byte(secret))
	if p.proven.Load() == nil {
		err := a.hashing.Do(ctx, func() error {
			if p.proven.Load() != nil {
				return nil
			}
			slow, err := hash(secret, p.Secret)
			if hmac.Equal(slow, p.Secret.Hash) {
				p.proven.Store(&quick)
			}
			return err
		})
		if err != nil {
			return Caller{}, err
		}
	}
	if proven := p.proven.Load(); proven == nil || !hmac.Equal(proven[:], quick[:]) {
		return Caller{}, errUnknown
	}
	return p.caller, nil
}
