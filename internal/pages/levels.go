package pages

import (
	"encoding/binary"
	"math/bits"
)

// levels walks a page's repetition or definition levels, which are runs of one value and runs of packed bits.
// It does not expand them: a page of nulls can stand for a whole row group.
type levels struct {
	width  int    // in bits; 0 if the column has no such levels, and all are 0
	data   []byte // the runs after this one
	left   int    // in this run
	packed []byte // this run, or nil if it repeats value
	bit    int
	value  int
}

// start takes the levels off the front of a page, and returns the rest.
func (l *levels) start(highest int, page []byte) []byte {
	if *l = (levels{width: bits.Len(uint(highest))}); l.width == 0 {
		return page
	}
	end := 4 + binary.LittleEndian.Uint32(page)
	l.data = page[4:end:end]
	return page[end:]
}

func (l *levels) nextRun() {
	header, n := binary.Uvarint(l.data)
	if n <= 0 || header < 2 {
		panic("a page has too few levels")
	}
	count, rest := int(header>>1), l.data[n:]
	if header&1 == 1 {
		l.left, l.bit, l.packed, l.data = 8*count, 0, rest[:count*l.width], rest[count*l.width:]
		return
	}
	l.left, l.packed, l.value, l.data = count, nil, 0, rest[(l.width+7)/8:]
	for i, b := range rest[:(l.width+7)/8] {
		l.value |= int(b) << (8 * i)
	}
}

// peek gives the next level, of which there must be one.
func (l *levels) peek() (level int) {
	if l.width == 0 {
		return 0
	}
	if l.left == 0 {
		l.nextRun()
	}
	if l.packed == nil {
		return l.value
	}
	for i := range l.width {
		level |= int(l.packed[(l.bit+i)>>3]>>((l.bit+i)&7)&1) << i
	}
	return level
}

// all reports whether the next n levels are one run of a level.
func (l *levels) all(level, n int) bool {
	return l.width == 0 || (l.peek() == level && l.packed == nil && l.left >= n)
}

// skip passes n levels, and counts those that are the highest.
func (l *levels) skip(n, highest int) (count int) {
	if l.width == 0 {
		return n
	}
	for n > 0 {
		level, step := l.peek(), 1
		switch {
		case l.packed != nil && l.width == 1 && l.bit&7 == 0 && n >= 8:
			step, count = 8, count+bits.OnesCount8(l.packed[l.bit>>3])
		case l.packed == nil:
			step = min(n, l.left)
			fallthrough
		default:
			if level == highest {
				count += step
			}
		}
		n, l.left, l.bit = n-step, l.left-step, l.bit+step*l.width
	}
	return count
}
