package restapi

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"sync"
)

// A gatherer is a connection whose writes can be joined. net/http sends an answer of over 4 KiB in two pieces, and a
// second call of the kernel on both sides is a seventh of what a lookup of a hundred keys costs.
type gatherer struct {
	*net.TCPConn
	mu   sync.Mutex // TLS may also write while it reads
	held *[]byte    // nil unless writes are being joined
}

type gathering struct{ net.Listener }

// Listener gives a TCP listener whose connections, given ConnContext, send an answer of middling size in one piece.
func Listener(l net.Listener) net.Listener { return gathering{l} }

func (l gathering) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &gatherer{TCPConn: conn.(*net.TCPConn)}, nil
}

type gathererKey struct{}

// ConnContext is for the http.Server of a Listener.
func ConnContext(ctx context.Context, conn net.Conn) context.Context {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	return context.WithValue(ctx, gathererKey{}, conn)
}

func (g *gatherer) Write(p []byte) (int, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.held == nil {
		return g.TCPConn.Write(p)
	}
	*g.held = append(*g.held, p...)
	return len(p), nil
}

// sendWhole is send for all of an answer whose length has been declared. It uses room, which it may grow.
func sendWhole(w http.ResponseWriter, r *http.Request, body []byte, room *[]byte) {
	const onePiece = 3 << 10
	g, _ := r.Context().Value(gathererKey{}).(*gatherer)
	if g == nil || r.ProtoMajor != 1 || len(body) <= onePiece {
		send(w, body)
		return
	}
	g.mu.Lock()
	g.held, *room = room, (*room)[:0]
	g.mu.Unlock()
	send(w, body)
	_ = http.NewResponseController(w).Flush() // into room
	g.mu.Lock()
	defer g.mu.Unlock()
	g.held = nil
	if _, err := g.TCPConn.Write(*room); err != nil {
		_ = g.Close() // since net/http takes the answer for sent
	}
}
