package peers

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// A wire is one HTTP connection to Frazil's table. It stands in for net/http's client, whose goroutines would take
// several times the processor that PostgreSQL's driver does.
type wire struct {
	ctx     context.Context
	server  *frazil
	host    string
	conn    net.Conn
	answers *bufio.Reader
	head    []byte
	answer  bytes.Buffer
}

func (f *frazil) dial(ctx context.Context, t *testing.T) *wire {
	w := &wire{ctx: ctx, server: f, host: strings.TrimPrefix(f.URL, "http://")}
	require.NoError(t, w.connect())
	return w
}

// call repeats a request while the server asks for patience. Each of the headers ends in CRLF. The answer is valid
// until the next call.
func (w *wire) call(method, route, headers string, body []byte) ([]byte, error) {
	w.head = w.head[:0]
	for _, part := range [...]string{
		method, " ", tablePath, route, " HTTP/1.1\r\nHost: ", w.host, "\r\n",
		headers, "Content-Length: ", strconv.Itoa(len(body)), "\r\n\r\n",
	} {
		w.head = append(w.head, part...)
	}
	for {
		status, err := w.exchange(body)
		switch {
		case err != nil || status == http.StatusOK:
			return w.answer.Bytes(), err
		case status != http.StatusTooManyRequests:
			return nil, fmt.Errorf("%s answered %d: %s", route, status, &w.answer)
		}
		w.server.throttled.Add(1)
		if err := pause(w.ctx, 20*time.Millisecond); err != nil {
			return nil, err
		}
	}
}

func (w *wire) exchange(body []byte) (status int, _ error) {
	// A server that refuses a body may close before taking it all, and its answer then tells more than this error.
	_, unsent := (&net.Buffers{w.head, body}).WriteTo(w.conn)
	response, err := http.ReadResponse(w.answers, nil)
	if err != nil {
		return 0, errors.Join(unsent, err, w.ctx.Err())
	}
	defer response.Body.Close()
	w.answer.Reset()
	if _, err = w.answer.ReadFrom(response.Body); err == nil && (response.Close || unsent != nil) {
		err = w.connect()
	}
	return response.StatusCode, err
}

func (w *wire) connect() error {
	if w.conn != nil {
		_ = w.conn.Close() // the server has closed it already
	}
	conn, err := net.Dial("tcp", w.host)
	if err != nil {
		return err
	}
	context.AfterFunc(w.ctx, func() { _ = conn.Close() })
	w.conn, w.answers = conn, bufio.NewReader(conn)
	return nil
}
