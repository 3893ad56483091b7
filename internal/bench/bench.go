// Package bench measures a server's rate of upserts and the freshness of its lake, beside plain Parquet.
package bench

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/frazildb/frazil/api"
	"github.com/frazildb/frazil/client"
)

// Config is the workload.
type Config struct {
	Keys          int
	Batch         int // rows a request
	Clients       int
	Duration      time.Duration
	FormatVersion int
	Buckets       int
	Token         string // the client's, for watching the catalog
}

// Result is what a run measured. Rates are rows a second.
type Result struct {
	Parquet        float64
	Inserts        float64
	Updates        float64
	Rows           int64 // updated
	RowBytes       int
	Ack            Quantiles // of a request
	Freshness      Quantiles // from a write's ack to a snapshot that holds it
	LakeRows       int64
	ParquetThreads int
}

// Run loads a new table, updates it at random, checks it, and drops it. It tells progress what it is doing.
func Run(ctx context.Context, c *client.Client, config Config, progress io.Writer) (result Result, err error) {
	if config.Keys < 1 || config.Batch < 1 || config.Clients < 1 || config.Duration <= 0 {
		return result, errors.New("--keys, --batch, --clients and --duration must be above 0")
	}
	name := "bench.rows_" + strings.ToLower(rand.Text()[:8])
	_, err = c.CreateTable(ctx, api.TableDefinition{
		Name: name, Columns: Columns(), PrimaryKey: []string{"id"}, FormatVersion: config.FormatVersion, Buckets: config.Buckets,
	})
	if err != nil {
		return result, err
	}
	table := c.Table(name)
	defer func() { err = errors.Join(err, table.Drop(context.WithoutCancel(ctx), true)) }()

	fmt.Fprintln(progress, "Appending rows to plain Parquet…")
	result.RowBytes = rowBytes
	if result.Parquet, result.ParquetThreads, err = parquetRate(ctx, config.Batch, min(config.Duration, 5*time.Second)); err != nil {
		return result, err
	}
	fmt.Fprintf(progress, "Inserting %d keys…\n", config.Keys)
	if result.Inserts, err = insert(ctx, table, config); err != nil {
		return result, err
	}
	fmt.Fprintf(progress, "Updating random keys for %s…\n", config.Duration)
	probes, err := update(ctx, c, name, config, &result)
	if err != nil {
		return result, err
	}
	fmt.Fprintln(progress, "Comparing the lake, the log and the hot tier…")
	check, err := table.Check(ctx)
	if result.LakeRows = check.LakeRows; err == nil && (!check.OK || check.LakeRows != int64(config.Keys+probes)) {
		err = fmt.Errorf("the table has %d rows where %d were written, and these problems: %q", check.LakeRows, config.Keys+probes, check.Problems)
	}
	return result, err
}

func insert(ctx context.Context, table *client.Table, config Config) (rate float64, _ error) {
	began := time.Now()
	var taken atomic.Int64
	err := inParallel(ctx, config.Clients, func(ctx context.Context) error {
		rows := NewBatch(config.Batch)
		for {
			first := taken.Add(int64(config.Batch)) - int64(config.Batch)
			if first >= int64(config.Keys) {
				return nil
			}
			if err := rows.inOrder(first, int64(config.Keys)).Send(ctx, table); err != nil {
				return err
			}
		}
	})
	if err == nil {
		_, err = table.Flush(ctx)
	}
	return float64(config.Keys) / time.Since(began).Seconds(), err
}

// update counts rows against the time until the last of them is in the lake. It gives the number of probe rows added.
func update(ctx context.Context, c *client.Client, name string, config Config, result *Result) (probes int, _ error) {
	table, began := c.Table(name), time.Now()
	end := began.Add(config.Duration)
	var acks samples
	var updated atomic.Int64
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		result.Freshness, probes, err = measureFreshness(groupCtx, c, config.Token, name, int64(config.Keys), end)
		return err
	})
	group.Go(func() error {
		err := inParallel(groupCtx, config.Clients, func(ctx context.Context) error {
			for rows := NewBatch(config.Batch); time.Now().Before(end); updated.Add(int64(config.Batch)) {
				batch, sent := rows.atRandom(int64(config.Keys)), time.Now()
				if err := batch.Send(ctx, table); err != nil {
					return err
				}
				acks.add(time.Since(sent))
			}
			return nil
		})
		if err == nil {
			_, err = table.Flush(groupCtx)
		}
		result.Rows, result.Updates = updated.Load(), float64(updated.Load())/time.Since(began).Seconds()
		return err
	})
	err := group.Wait()
	result.Ack = acks.quantiles()
	return probes, err
}

func inParallel(ctx context.Context, n int, work func(context.Context) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for range n {
		group.Go(func() error { return work(ctx) })
	}
	return group.Wait()
}
