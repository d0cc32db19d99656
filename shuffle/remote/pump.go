package remote

import (
	"context"
	"io"
	"slices"
)

const (
	pumpPieces = 4
	// minPumped is the least buffer whose pieces are worth passing between goroutines.
	minPumped = 128 << 10
)

// A pump reads a long answer ahead of its reader, so that the network's work and the reader's overlap.
// The pieces of its buffer go round between the two.
type pump struct {
	empty, full chan []byte
	err         error // set before full is closed
	piece, rest []byte
}

func startPump(k *call, buffer []byte) *pump {
	p := &pump{empty: make(chan []byte, pumpPieces), full: make(chan []byte, pumpPieces)}
	for piece := range slices.Chunk(buffer, (len(buffer)+pumpPieces-1)/pumpPieces) {
		p.empty <- piece
	}
	go func() {
		defer close(p.full)
		for p.err == nil {
			select {
			case piece := <-p.empty:
				var n int
				n, p.err = io.ReadFull(k, piece)
				p.full <- piece[:n]
			case <-k.ctx.Done():
				p.err = context.Cause(k.ctx)
			}
		}
	}()
	return p
}

func (p *pump) Read(dst []byte) (int, error) {
	for len(p.rest) == 0 {
		if p.piece != nil {
			p.empty <- p.piece
		}
		if p.piece = <-p.full; p.piece == nil {
			return 0, p.err
		}
		p.rest = p.piece
	}
	n := copy(dst, p.rest)
	p.rest = p.rest[n:]
	return n, nil
}

// wait returns once the pump has stopped, which cancelling its call brings about.
func (p *pump) wait() {
	for range p.full {
	}
}
