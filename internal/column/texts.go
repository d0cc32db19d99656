package column

import (
	"bytes"
	"unsafe"

	"github.com/sortshuffle/sortshuffle/internal/memory"
)

// storeTexts stores copies of texts as strings, or as byte slices that are nil if empty.
// Texts that are neighbours or repeat are copied as one range. But slices can be changed, and so never share a byte.
func storeTexts(to array, vector []int64, text []byte, asBytes bool) {
	for done := 0; done < len(vector); {
		places, size, all := nextSlab(vector[done:min(done+memory.SlabTexts, len(vector))])
		headers := array{to.at(done), to.stride}
		if start, end := bounds(all); end-start <= size && (!asBytes || rise(places)) {
			pointInto(headers, places, bytes.Clone(text[start:end]), start, asBytes)
		} else {
			copyInto(headers, places, memory.Uncleared(size+chunk), text, asBytes)
		}
		done += len(places)
	}
}

// nextSlab returns the first texts, which are to share a slab, the sum of their lengths, and the least place that holds them all.
func nextSlab(vector []int64) (places []int64, size int, all int64) {
	first, last := vector[0], vector[0]
	for _, p := range vector {
		size += length(p)
		first, last = min(first, p), max(last, p)
	}
	if size > memory.SlabBytes && len(vector) > 1 {
		return nextSlab(vector[:len(vector)/2])
	}
	start, _ := bounds(first)
	_, end := bounds(last) // two texts are the same one or lie apart
	return vector, size, place(start, end)
}

// rise reports whether each text starts after the one before it has ended.
func rise(places []int64) bool {
	for i := 1; i < len(places); i++ {
		if uint32(places[i]>>32) < uint32(places[i-1]) {
			return false
		}
	}
	return true
}

// pointInto points each header at its text in a slab, which is a copy of the range from an offset on.
func pointInto(headers array, places []int64, slab []byte, offset int, asBytes bool) {
	base := unsafe.Pointer(unsafe.SliceData(slab))
	for i, p := range places {
		start, end := bounds(p)
		setHeader(headers.at(i), base, start-offset, end-start, asBytes)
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
		setHeader(headers.at(i), unsafe.Pointer(&slab[0]), at, end-start, asBytes)
		at += end - start
	}
}

// setHeader makes a string or a byte slice of n bytes of a slab. A slice starts as a string does, and has its capacity after that.
func setHeader(header, slab unsafe.Pointer, at, n int, asBytes bool) {
	var first *byte
	if n > 0 {
		first = (*byte)(unsafe.Add(slab, at))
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
