package intake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/frazildb/frazil/api"
	"github.com/frazildb/frazil/internal/codec"
	"github.com/frazildb/frazil/internal/definition"
	"github.com/frazildb/frazil/internal/fault"
	"github.com/frazildb/frazil/internal/row"
	"github.com/frazildb/frazil/internal/table"
)

// A Part is what a request to several tables has for one of them. Open stands in for its body.
type Part struct {
	Request
	Open func() io.Reader
}

// WriteAll checks every part before it creates, changes or writes to any table. After that, one that fails stops no other.
func WriteAll(ctx context.Context, tables *table.Registry, parts []Part) ([]api.WriteResult, error) {
	const atOnce = 16
	for _, p := range parts {
		if len(parts) == 1 {
			break // its write checks it
		}
		if err := p.check(ctx, tables); err != nil {
			return nil, fmt.Errorf("table %s: %w", p.Table, err)
		}
	}
	results, failures := make([]api.WriteResult, len(parts)), make([]error, len(parts))
	var writing errgroup.Group
	writing.SetLimit(atOnce)
	for i, p := range parts {
		writing.Go(func() error {
			p.Body = p.Open()
			if results[i], failures[i] = Write(ctx, tables, p.Request); failures[i] != nil {
				failures[i] = fmt.Errorf("table %s: %w", p.Table, failures[i])
			}
			return failures[i]
		})
	}
	switch err := writing.Wait(); {
	case err == nil:
		return results, nil
	case len(parts) == 1:
		return nil, err
	case slices.ContainsFunc(failures, mayPass):
		return nil, fault.Unavailable.New("part of the request may have been applied; send it again with the same Idempotency-Key: %w", errors.Join(failures...))
	}
	return nil, fmt.Errorf("%w; the tables that are not named here were written", errors.Join(failures...))
}

func (p Part) check(ctx context.Context, tables *table.Registry) error {
	in := (&arrival{Request: p.Request, tables: tables}).input(ctx, p.Options).unheard()
	in.Open = p.Open
	t, err := tables.Table(p.Table)
	if errors.Is(err, fault.NoTable) && p.Create != nil {
		d, err := in.Define(api.TableDefinition{Name: p.Table.String(), PrimaryKey: p.Key})
		if err == nil {
			_, err = definition.Propose(d, tables.Limits.Limits)
		}
		return err
	} else if err != nil {
		return err
	}
	return p.rehearse(ctx, t)
}

// rehearse has the table check the part as it checks any write, and then withdraws it.
func (p Part) rehearse(ctx context.Context, t *table.Table) error {
	withdrawn := errors.New("withdrawn")
	p.Body, p.Decode = p.Open(), func(r io.Reader, schema *row.Schema, options codec.Options, sink codec.Sink) error {
		return cmp.Or(p.Dialect.Decode(r, schema, options, sink), withdrawn)
	}
	if _, err := t.Write(ctx, p.Write); !errors.Is(err, withdrawn) {
		return err
	}
	return nil
}

// mayPass reports whether a write failed in a way that sending it again can mend.
func mayPass(err error) bool {
	lasting := []error{fault.Invalid, fault.Unprocessable, fault.TooLarge, fault.Forbidden, fault.NoTable}
	return errors.Is(err, fault.Busy) || (err != nil && !slices.ContainsFunc(lasting, func(kind error) bool { return errors.Is(err, kind) }))
}
