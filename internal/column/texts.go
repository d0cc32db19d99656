package column

import (
	"bytes"
	"unsafe"
)

// Allocating costs more than all else that a short string meets on its way, so neighbours share a slab.
// It stays in memory while any of them is kept. These bound what keeping one can pin.
const (
	slabTexts = 64
	slabBytes = 16 << 10
)

// storeTexts stores copies of texts as strings, or as byte slices that are nil if empty.
func storeTexts(to array, vector []int64, text []byte, asBytes bool) {
	for done := 0; done < len(vector); {
		group := nextSlab(vector[done:])
		slab, from := group.copy(text, asBytes)
		base, next := unsafe.Pointer(unsafe.SliceData(slab)), 0
		for i, p := range group.places {
			start, n := next, length(p)
			if from >= 0 {
				start = int(p>>32) - from
			}
			next += n
			var first *byte
			if n > 0 {
				first = (*byte)(unsafe.Add(base, start))
			}
			// A slice starts as a string does, and has its capacity after that.
			header := to.at(done + i)
			*(*textHeader)(header) = textHeader{first, n}
			if asBytes {
				*(*int)(unsafe.Add(header, unsafe.Sizeof(textHeader{}))) = n
			}
		}
		done += len(group.places)
	}
}

type textHeader struct {
	first  *byte
	length int
}

// A slabGroup is the texts that are to share a slab.
type slabGroup struct {
	places     []int64
	bytes      int // of them all
	start, end int // of the least range that holds them all
}

func nextSlab(vector []int64) (g slabGroup) {
	g.start, g.end = bounds(vector[0])
	n := 0
	for _, p := range vector[:min(len(vector), slabTexts)] {
		start, end := bounds(p)
		if g.bytes+end-start > slabBytes && n > 0 {
			break
		}
		g.bytes += end - start
		g.start, g.end = min(g.start, start), max(g.end, end)
		n++
	}
	g.places = vector[:n]
	return g
}

// copy returns the slab. Where texts lie close or repeat, that is their whole range, and it returns where that starts.
// Otherwise it is one text after another, and it returns -1. Slices can be changed, so they never share a byte.
func (g slabGroup) copy(text []byte, distinct bool) (slab []byte, from int) {
	if g.end-g.start <= g.bytes+g.bytes/4 && (!distinct || g.rise()) {
		return bytes.Clone(text[g.start:g.end]), g.start
	}
	return appendTexts(make([]byte, 0, g.bytes+chunk), g.places, text), -1
}

const chunk = 48

// appendTexts moves a text of up to a chunk along with whatever follows it,
// which costs less than a call and a branch on a length that no predictor could guess.
func appendTexts(dst []byte, places []int64, text []byte) []byte {
	for _, p := range places {
		start, end := bounds(p)
		if n := len(dst); end-start <= chunk && n+chunk <= cap(dst) && start+chunk <= len(text) {
			to, from := (*[3][16]byte)(unsafe.Pointer(&dst[:n+1][n])), (*[3][16]byte)(unsafe.Pointer(&text[start]))
			to[0] = from[0] // in pieces, which the compiler moves without a call
			to[1] = from[1]
			to[2] = from[2]
			dst = dst[:n+end-start]
		} else {
			dst = append(dst, text[start:end]...)
		}
	}
	return dst
}

// rise reports whether each text starts after the one before it has ended.
func (g slabGroup) rise() bool {
	for i := 1; i < len(g.places); i++ {
		if uint32(g.places[i]>>32) < uint32(g.places[i-1]) {
			return false
		}
	}
	return true
}
