package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/frazildb/frazil/client"
)

const (
	probeEvery = 50 * time.Millisecond // on average
	pollEvery  = 10 * time.Millisecond
)

// Quantiles summarises durations.
type Quantiles struct {
	Median, P99 time.Duration
	Count       int
}

type samples struct {
	mu  sync.Mutex
	all []time.Duration
}

func (s *samples) add(d time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.all = append(s.all, d)
}

func (s *samples) quantiles() Quantiles {
	if len(s.all) == 0 {
		return Quantiles{}
	}
	slices.Sort(s.all)
	return Quantiles{Median: s.all[len(s.all)/2], P99: s.all[len(s.all)*99/100], Count: len(s.all)}
}

// measureFreshness inserts rows with new keys one after another until end, and watches through the Iceberg catalog,
// as an engine would, for the snapshot whose row count takes each one in. Updates leave that count alone.
func measureFreshness(ctx context.Context, c *client.Client, token, name string, keys int64, end time.Time) (_ Quantiles, probes int, _ error) {
	var fresh samples
	acked := make(chan time.Time, 1<<16)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer close(acked)
		for ; time.Now().Before(end); probes++ {
			if _, err := c.Table(name).Upsert(ctx, map[string]int64{"id": keys + int64(probes)}); err != nil {
				return err
			}
			select {
			case acked <- time.Now():
			case <-ctx.Done():
				return ctx.Err()
			}
			time.Sleep(rand.N(2 * probeEvery))
		}
		return nil
	})
	group.Go(func() error {
		namespace, table, _ := strings.Cut(name, ".")
		w := watcher{url: fmt.Sprintf("%s/v1/namespaces/%s/tables/%s", c.Server(), namespace, table), token: token}
		defer w.http.CloseIdleConnections()
		wanted := keys
		for ack := range acked {
			for wanted++; w.rows < wanted; {
				if err := w.poll(ctx); err != nil {
					return err
				}
			}
			fresh.add(max(0, w.seen.Sub(ack)))
		}
		return nil
	})
	err := group.Wait()
	return fresh.quantiles(), probes, err
}

// A watcher follows a table's row count in the Iceberg catalog.
type watcher struct {
	token string
	http  http.Client
	url   string
	etag  string
	rows  int64
	seen  time.Time // when rows was first read
}

func (w *watcher) poll(ctx context.Context) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, w.url, nil)
	if err != nil {
		return err
	}
	request.Header.Set("If-None-Match", w.etag)
	request.Header.Set("Authorization", "Bearer "+w.token)
	response, err := w.http.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusNotModified {
		time.Sleep(pollEvery)
		return nil
	} else if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the catalog answered %s", response.Status)
	}
	var table struct {
		Metadata struct {
			Current   int64 `json:"current-snapshot-id"`
			Snapshots []struct {
				ID      int64 `json:"snapshot-id"`
				Summary struct {
					Records int64 `json:"total-records,string"`
					Deletes int64 `json:"total-position-deletes,string"`
				}
			}
		}
	}
	if err := json.NewDecoder(response.Body).Decode(&table); err != nil {
		return err
	}
	for _, s := range table.Metadata.Snapshots {
		if s.ID == table.Metadata.Current {
			w.rows = s.Summary.Records - s.Summary.Deletes
		}
	}
	w.etag, w.seen = response.Header.Get("ETag"), time.Now()
	return nil
}
