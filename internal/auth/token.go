package auth

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

const (
	issuer   = "frazil"
	lifetime = time.Hour
)

// An AccessToken is what OAuth2 gives for other credentials.
type AccessToken struct {
	Token    string
	Lifetime time.Duration
}

// Exchange gives an access token for any token that Authenticate accepts. An OIDC token is given back as it is, so that
// no exchange outlasts what the provider allowed.
func (a *Authority) Exchange(ctx context.Context, token string) (AccessToken, error) {
	caller, err := a.Authenticate(ctx, token)
	switch {
	case err != nil:
		return AccessToken{}, err
	case !a.Enabled():
		return AccessToken{AnonymousName, lifetime}, nil
	}
	if _, foreignUntil, _ := a.fromJWT(ctx, token); !foreignUntil.IsZero() {
		return AccessToken{token, time.Until(foreignUntil)}, nil
	}
	key := a.keyOf(caller.Name)
	// The secret may have been replaced since it was checked, and must not earn a token under the new key.
	if _, err := a.Authenticate(ctx, token); err != nil || key == nil {
		return AccessToken{}, errUnknown
	}
	claims := jwt.RegisteredClaims{Issuer: issuer, Subject: caller.Name, ID: rand.Text(), ExpiresAt: jwt.NewNumericDate(time.Now().Add(lifetime))}
	signed, err := jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString(key)
	return AccessToken{signed, lifetime}, err
}

// keyOf gives the key of a caller's access tokens. It changes with the secret, which revokes them.
func (a *Authority) keyOf(name string) []byte {
	if name == AdminName {
		return []byte(a.config.Token)
	}
	if p := a.find(name); p != nil && p.Secret != nil {
		return p.Secret.TokenKey
	}
	return nil
}

// fromJWT verifies an access token, or an OIDC token, of which it also gives the expiry.
func (a *Authority) fromJWT(ctx context.Context, token string) (_ Caller, foreignUntil time.Time, _ error) {
	var claims jwt.RegisteredClaims
	if _, _, err := jwt.NewParser().ParseUnverified(token, &claims); err != nil {
		return Caller{}, foreignUntil, errUnknown
	}
	if claims.Issuer != issuer {
		return a.fromOIDC(ctx, token)
	}
	key, p := a.keyOf(claims.Subject), a.find(claims.Subject)
	_, err := jwt.Parse(token, func(*jwt.Token) (any, error) { return key, nil },
		jwt.WithValidMethods([]string{jwt.SigningMethodHS256.Name}), jwt.WithExpirationRequired())
	switch {
	case err != nil || key == nil:
	case claims.Subject == AdminName:
		return superuser(AdminName), foreignUntil, nil
	case p != nil:
		return p.caller, foreignUntil, nil
	}
	return Caller{}, foreignUntil, errUnknown
}
