package main

import (
	"fmt"
	"log/slog"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/frazildb/frazil/client"
	"github.com/frazildb/frazil/internal/bench"
	"github.com/frazildb/frazil/internal/server"
)

func benchCommand() *cobra.Command {
	var config bench.Config
	var url string
	cmd := &cobra.Command{
		Use:   "bench",
		Short: "Measure upserts and freshness, beside plain Parquet",
		Long: `Measure random updates sent as Arrow over HTTP, and the time from a write's ack to a snapshot that holds it.

Without --server it runs a server of its own in a temporary folder, which takes about 450 bytes for each row written.
It deletes its table when it ends.`,
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if url != "" {
				return runBench(cmd, url, config)
			}
			private := server.Private("")
			private.Logger = newLogger(slog.LevelWarn)
			return withServer(cmd.Context(), private, func(s *server.Server) error { return runBench(cmd, s.URL, config) })
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&url, "server", "", "URL of a server to measure")
	flags.StringVar(&config.Token, "token", "", "token for that server, with the right admin on the namespace bench")
	flags.IntVar(&config.Keys, "keys", 1_000_000, "rows in the table")
	flags.IntVar(&config.Batch, "batch", 10_000, "rows in a request")
	flags.IntVar(&config.Clients, "clients", 2, "requests at a time")
	flags.DurationVar(&config.Duration, "duration", time.Minute, "how long to update")
	flags.IntVar(&config.FormatVersion, "format-version", 2, "Iceberg format version, 2 or 3")
	flags.IntVar(&config.Buckets, "buckets", 4, "buckets of the table")
	return cmd
}

func runBench(cmd *cobra.Command, url string, config bench.Config) error {
	c, err := client.New(url, client.WithToken(config.Token))
	if err != nil {
		return err
	}
	defer c.Close()
	r, err := bench.Run(cmd.Context(), c, config, cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	quantiles := func(q bench.Quantiles) string {
		return fmt.Sprintf("median %s, p99 %s, of %d", q.Median.Round(100*time.Microsecond), q.P99.Round(100*time.Microsecond), q.Count)
	}
	out := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	fmt.Fprintf(out, "workload\t%d keys, rows of %d bytes, %d a request, %d clients, format version %d\n",
		config.Keys, r.RowBytes, config.Batch, config.Clients, config.FormatVersion)
	fmt.Fprintf(out, "plain Parquet\t%.0f rows/s, on %d threads\n", r.Parquet, r.ParquetThreads)
	fmt.Fprintf(out, "inserts\t%.0f rows/s\n", r.Inserts)
	fmt.Fprintf(out, "random updates\t%.0f rows/s, %.2f of plain Parquet, %d rows\n", r.Updates, r.Updates/r.Parquet, r.Rows)
	fmt.Fprintf(out, "request to ack\t%s\n", quantiles(r.Ack))
	fmt.Fprintf(out, "ack to snapshot\t%s\n", quantiles(r.Freshness))
	fmt.Fprintf(out, "check\tlake, log and hot tier agree on %d rows\n", r.LakeRows)
	return out.Flush()
}
