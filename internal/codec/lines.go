package codec

import (
	"bytes"
	"errors"
	"io"
)

// A lineCounter turns offsets in what it has passed on into lines and characters. Offsets must not go back a line.
type lineCounter struct {
	r        io.Reader
	err      error // of r, other than its end
	read     int64
	lastText int64 // the offset after the last byte that is not space

	line      int    // the newlines before ahead
	lineStart int64  // the offset after the last of them
	ahead     []byte // the last bytes read, from the latest offset asked for
}

func (c *lineCounter) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	if text := len(bytes.TrimRight(p[:n], " \t\r\n")); text > 0 {
		c.lastText = c.read + int64(text)
	}
	c.read += int64(n)
	c.ahead = append(c.ahead, p[:n]...)
	if err != nil && !errors.Is(err, io.EOF) {
		c.err = err
	}
	return n, err
}

func (c *lineCounter) place(offset int64) (line, character int) {
	start := c.read - int64(len(c.ahead))
	offset = min(max(offset, start), c.read)
	passed := c.ahead[:offset-start]
	if last := bytes.LastIndexByte(passed, '\n'); last >= 0 {
		c.line += bytes.Count(passed, []byte{'\n'})
		c.lineStart = start + int64(last) + 1
	}
	c.ahead = c.ahead[len(passed):]
	return c.line + 1, int(offset-c.lineStart) + 1
}
