package changelog_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"

	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/nats-io/nats.go"

	"github.com/frazildb/frazil/changelog"
)

// This follows a table's whole log. The table's description gives the URL and the stream.
func Example() {
	ctx := context.Background()
	conn, err := nats.Connect("nats://127.0.0.1:4222")
	if err != nil {
		log.Fatal(err)
	}
	table, err := changelog.Open(ctx, conn, "FRAZIL_LOG_5f1c0a9e3b7d4c2a8e6f1b0d9c8a7e65")
	if err != nil {
		log.Fatal(err)
	}
	reader := table.Read(0, changelog.All, 0)
	for {
		message, err := reader.Next(ctx)
		if errors.Is(err, io.EOF) {
			err = reader.Wait(ctx)
		} else if err == nil && len(message.Body) > 0 {
			err = printRows(message.Body)
		}
		if err != nil {
			log.Fatal(err)
		}
	}
}

func printRows(body []byte) error {
	batches, err := ipc.NewReader(bytes.NewReader(body))
	if err != nil {
		return err
	}
	defer batches.Release()
	for batches.Next() {
		fmt.Println(batches.RecordBatch())
	}
	return batches.Err()
}
