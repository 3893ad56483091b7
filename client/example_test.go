package client_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/frazildb/frazil/api"
	"github.com/frazildb/frazil/client"
	"github.com/frazildb/frazil/internal/server"
)

func Example() {
	url, stop := startServer() // or client.DefaultServer
	defer stop()
	ctx := context.Background()
	c := must(client.New(url))
	defer c.Close()

	must(c.CreateTable(ctx, api.TableDefinition{
		Name:       "shop.orders",
		Columns:    []api.Column{{Name: "id", Type: api.Primitive("long")}, {Name: "status", Type: api.Primitive("string")}},
		PrimaryKey: []string{"id"},
	}))
	type Order struct {
		ID     int64  `json:"id"`
		Status string `json:"status"`
	}
	orders := c.Table("shop.orders")
	must(orders.Upsert(ctx, Order{1, "placed"}, Order{1, "paid"}))

	var order Order
	fmt.Println(must(orders.Get(ctx, &order, 1)), order.Status)

	for event, err := range orders.Changes(ctx, client.ChangeOptions{From: client.Earliest}) {
		fmt.Println(must(event, err).Op, string(event.After))
	}
	// Output:
	// true paid
	// insert {"id":1,"status":"placed"}
	// update {"id":1,"status":"paid"}
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func startServer() (url string, stop func()) {
	data := must(os.MkdirTemp("", "frazil-"))
	s := must(server.Start(context.Background(), server.Private(data)))
	return s.URL, func() {
		must(s, s.Close())
		must(data, os.RemoveAll(data))
	}
}
