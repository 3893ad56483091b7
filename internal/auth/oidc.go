package auth

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"

	"github.com/frazildb/frazil/internal/fault"
)

// A provider is an OIDC issuer. It is discovered at first use, so that the server can start while it is down.
type provider struct {
	issuer, audience string

	mu       sync.Mutex
	verifier *oidc.IDTokenVerifier
	tried    time.Time
	failure  error
}

func (p *provider) discover(ctx context.Context) (*oidc.IDTokenVerifier, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.verifier == nil && time.Since(p.tried) > time.Second {
		// The keys are fetched again under this context whenever a token names a new one.
		ctx := oidc.ClientContext(context.WithoutCancel(ctx), &http.Client{Timeout: 5 * time.Second})
		found, err := oidc.NewProvider(ctx, p.issuer)
		if p.tried, p.failure = time.Now(), err; err == nil {
			p.verifier = found.VerifierContext(ctx, &oidc.Config{ClientID: p.audience})
		}
	}
	if p.verifier == nil {
		return nil, fault.Unavailable.New("the OIDC issuer %s cannot be used: %w", p.issuer, p.failure)
	}
	return p.verifier, nil
}

func (a *Authority) fromOIDC(ctx context.Context, token string) (_ Caller, until time.Time, _ error) {
	if a.oidc == nil {
		return Caller{}, until, errUnknown
	}
	verifier, err := a.oidc.discover(ctx)
	if err != nil {
		return Caller{}, until, err
	}
	verified, err := verifier.Verify(ctx, token)
	if err != nil {
		return Caller{}, until, fault.Unauthorized.New("the token is refused: %s", err.Error())
	}
	for _, p := range *a.principals.Load() {
		if p.OIDCSubject == verified.Subject && verified.Subject != "" {
			return p.caller, verified.Expiry, nil
		}
	}
	return Caller{}, until, fault.Unauthorized.New("no principal has the oidc_subject %q: an admin can create one", verified.Subject)
}
