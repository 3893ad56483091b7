package restapi

import (
	"net/http"
	"strconv"
	"time"
)

const (
	spillBytes = 64 << 10
	batchBytes = 1 << 20 // of Arrow
)

// A stream is an answer of any length. Until some of it has been sent, an error can still take its place.
type stream struct {
	header  http.Header
	w       http.ResponseWriter
	control *http.ResponseController
	buffer  []byte
	sent    time.Time // when the client was last sent anything
}

func newStream(w http.ResponseWriter) *stream {
	return &stream{header: w.Header(), w: w, control: http.NewResponseController(w)}
}

func (s *stream) Write(p []byte) (int, error) {
	if s.buffer == nil {
		s.buffer = make([]byte, 0, spillBytes/4) // Arrow comes in many small pieces
	}
	s.buffer = append(s.buffer, p...)
	return len(p), s.spill()
}

// spill sends the buffer if it is large.
func (s *stream) spill() error {
	if len(s.buffer) < spillBytes {
		return nil
	}
	return s.flush()
}

func (s *stream) flush() error {
	s.sent = time.Now()
	_, err := s.w.Write(s.buffer)
	if s.buffer = s.buffer[:0]; err != nil {
		return err
	}
	return s.control.Flush()
}

// finish ends the answer. If an error comes too late to be the answer, it breaks the connection, so that no client
// takes the part for the whole.
func (s *stream) finish(err error) error {
	switch {
	case err == nil:
		if s.sent.IsZero() {
			s.header.Set("Content-Length", strconv.Itoa(len(s.buffer)))
		}
		send(s.w, s.buffer)
	case !s.sent.IsZero():
		panic(http.ErrAbortHandler)
	}
	return err
}
