package peers

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// A wire is one HTTP connection to Frazil's table. It stands in for net/http's client, whose goroutines and maps of
// headers would take several times the processor that PostgreSQL's driver does.
type wire struct {
	ctx     context.Context
	server  *frazil
	host    string
	conn    net.Conn
	answers *bufio.Reader
	head    []byte
	answer  []byte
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
			return w.answer, err
		case status != http.StatusTooManyRequests:
			return nil, fmt.Errorf("%s answered %d: %s", route, status, w.answer)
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
	status, closing, err := w.readAnswer()
	if err != nil {
		return 0, errors.Join(unsent, err, w.ctx.Err())
	}
	if closing || unsent != nil {
		err = w.connect()
	}
	return status, err
}

// readAnswer reads an answer that states its length, as Frazil's do up to 64 KiB, or is chunked.
func (w *wire) readAnswer() (status int, closing bool, _ error) {
	length := -1
	for {
		line, err := w.answers.ReadSlice('\n')
		name, value, _ := bytes.Cut(bytes.TrimSpace(line), []byte(" "))
		switch string(name) {
		case "HTTP/1.1":
			status, err = strconv.Atoi(string(value[:3]))
		case "Content-Length:":
			length, err = strconv.Atoi(string(value))
		case "Connection:":
			closing = true
		case "":
			return status, closing, cmp.Or(err, w.readBody(length))
		}
		if err != nil {
			return 0, false, err
		}
	}
}

func (w *wire) readBody(length int) (err error) {
	if length >= 0 {
		w.answer = slices.Grow(w.answer[:0], length)[:length]
		_, err = io.ReadFull(w.answers, w.answer)
	} else if w.answer, err = io.ReadAll(httputil.NewChunkedReader(w.answers)); err == nil {
		_, err = w.answers.Discard(len("\r\n"))
	}
	return err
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
	w.conn, w.answers = conn, bufio.NewReaderSize(conn, 64<<10)
	return nil
}
