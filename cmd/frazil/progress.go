package main

import (
	"io"
	"sync/atomic"

	"github.com/dustin/go-humanize"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
)

type meter struct {
	r io.Reader
	n atomic.Int64
}

func (m *meter) Read(p []byte) (int, error) {
	n, err := m.r.Read(p)
	m.n.Add(int64(n))
	return n, err
}

// A progressBar appears with the first rows sent, and only on a terminal.
type progressBar struct {
	out   io.Writer
	total int64 // 0 if unknown
	rows  atomic.Int64
	all   *mpb.Progress
	bar   *mpb.Bar
}

func (p *progressBar) show(rows, done int64) {
	if p.rows.Store(rows); p.all == nil {
		p.all = mpb.New(mpb.WithOutput(p.out), mpb.WithWidth(50))
		count := decor.Any(func(decor.Statistics) string { return " " + humanize.Comma(p.rows.Load()) + " rows" })
		if p.total > 0 {
			p.bar = p.all.AddBar(p.total, mpb.AppendDecorators(decor.Percentage(), count))
		} else {
			p.bar = p.all.AddSpinner(0, mpb.BarWidth(1), mpb.AppendDecorators(count))
		}
	}
	p.bar.SetCurrent(done)
}

func (p *progressBar) end(complete bool) {
	if p.all == nil {
		return
	}
	if complete {
		p.bar.SetCurrent(p.total)
	}
	p.bar.Abort(false)
	p.all.Wait()
}
