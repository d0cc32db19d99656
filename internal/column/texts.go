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
		places, size := nextSlab(vector[done:])
		headers := array{to.at(done), to.stride}
		if start, end, ok := denseRange(places, size, asBytes); ok {
			pointInto(headers, places, bytes.Clone(text[start:end]), start, asBytes)
		} else {
			copyInto(headers, places, make([]byte, size+chunk), text, asBytes)
		}
		done += len(places)
	}
}

// nextSlab returns the first texts, which are to share a slab, and the sum of their lengths.
func nextSlab(vector []int64) (places []int64, size int) {
	places = vector[:min(len(vector), slabTexts)]
	for i, p := range places {
		if size+length(p) > slabBytes && i > 0 {
			return places[:i], size
		}
		size += length(p)
	}
	return places, size
}

// denseRange returns the least range that holds some texts, if that is no larger than they are: they are neighbours, or repeat.
// Slices can be changed, so they must be distinct and share no byte.
func denseRange(places []int64, size int, distinct bool) (start, end int, ok bool) {
	start, _ = bounds(places[0])
	_, end = bounds(places[len(places)-1])
	if end-start > size {
		return 0, 0, false
	}
	previous, overlap := start, 0
	for _, p := range places {
		from, to := bounds(p)
		start, end = min(start, from), max(end, to)
		overlap |= from - previous
		previous = to
	}
	return start, end, end-start <= size && (!distinct || overlap >= 0)
}

// pointInto points each header at its text in a slab, which is a copy of the range from an offset on.
func pointInto(headers array, places []int64, slab []byte, offset int, asBytes bool) {
	for i, p := range places {
		start, end := bounds(p)
		setHeader(headers.at(i), slab, start-offset, end-start, asBytes)
	}
}

// copyInto copies texts into a slab that has a chunk to spare, and points each header at its own.
func copyInto(headers array, places []int64, slab, text []byte, asBytes bool) {
	at := 0
	for i, p := range places {
		start, end := bounds(p)
		if end-start <= chunk && start+chunk <= len(text) {
			moveChunk(&slab[at], &text[start])
		} else {
			copy(slab[at:], text[start:end])
		}
		setHeader(headers.at(i), slab, at, end-start, asBytes)
		at += end - start
	}
}

// setHeader makes a string or a byte slice of n bytes of a slab. A slice starts as a string does, and has its capacity after that.
func setHeader(header unsafe.Pointer, slab []byte, at, n int, asBytes bool) {
	var first *byte
	if n > 0 {
		first = &slab[at]
	}
	*(*textHeader)(header) = textHeader{first, n}
	if asBytes {
		*(*int)(unsafe.Add(header, unsafe.Sizeof(textHeader{}))) = n
	}
}

type textHeader struct {
	first  *byte
	length int
}

// A text of up to a chunk is moved along with whatever follows it,
// which costs less than a call and a branch on a length that no predictor could guess.
const chunk = 48

// moveChunk moves three pieces, for which the compiler makes no call. Both sides must have room.
func moveChunk(dst, src *byte) {
	to, from := (*[3][16]byte)(unsafe.Pointer(dst)), (*[3][16]byte)(unsafe.Pointer(src))
	to[0] = from[0]
	to[1] = from[1]
	to[2] = from[2]
}

// appendTexts appends the texts at some places.
func appendTexts(dst []byte, places []int64, text []byte) []byte {
	for _, p := range places {
		start, end := bounds(p)
		if n := len(dst); end-start <= chunk && n+chunk <= cap(dst) && start+chunk <= len(text) {
			moveChunk(&dst[:n+1][n], &text[start])
			dst = dst[:n+end-start]
		} else {
			dst = append(dst, text[start:end]...)
		}
	}
	return dst
}
