package column

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"unsafe"
)

// Packed numbers are stored as their distances from the least, in as few bits as the largest needs:
//
//	width  uint8    bits for each number: up to 56, or 64
//	shift  uint8    low bits that all distances lack; only if width is not zero
//	least  varint
//	bits            from each byte's lowest
//
// So a constant takes no bits, and the flags of an optional column are a bitmap.
type packing struct {
	least        int64
	width, shift uint
}

func packingOf(vector []int64) packing {
	if len(vector) == 0 {
		return packing{}
	}
	first := vector[0]
	least, most, differ := first, first, int64(0)
	for _, v := range vector {
		least, most = min(least, v), max(most, v)
		differ |= v ^ first
	}
	shift := uint(bits.TrailingZeros64(uint64(differ))) & 63
	return packing{least, widthOf(uint64(most-least) >> shift), shift}
}

// widthOf skips the widths at which a number could lie in nine bytes.
func widthOf(largest uint64) uint {
	if largest >= 1<<56 {
		return 64
	}
	return uint(bits.Len64(largest))
}

func (p packing) size(n int) int { return (n*int(p.width) + 7) / 8 }

// append spoils the vector.
func (p packing) append(dst []byte, vector []int64) []byte {
	dst = append(dst, byte(p.width))
	if p.width == 0 {
		return binary.AppendVarint(dst, p.least)
	}
	dst = binary.AppendVarint(append(dst, byte(p.shift)), p.least)
	end := len(dst) + p.size(len(vector))
	dst = slices.Grow(dst, end-len(dst)+16)
	least, width := p.least, p.width
	if p.shift > 0 {
		for i, v := range vector {
			vector[i] = int64(uint64(v-least) >> (p.shift & 63))
		}
		least = 0
	}
	switch {
	case width <= 16:
		vector, least, width = joinFours(vector, least, width), 0, 4*width
	case width <= 32:
		vector, least, width = joinPairs(vector, least, width), 0, 2*width
	}
	pack(dst[len(dst):end+16], vector, least, width)
	return dst[:end]
}

// joinFours makes one number of the distances of each four, in place, so that pack has a quarter of the work.
// It multiplies, since a shift by a variable takes more instructions.
func joinFours(vector []int64, least int64, width uint) []int64 {
	m1, m2, m3 := int64(1)<<width, int64(1)<<(2*width), int64(1)<<(3*width)
	whole, all := len(vector)/4, least*(1+m1+m2+m3)
	for i := range whole {
		four := (*[4]int64)(vector[4*i : 4*i+4 : 4*i+4])
		vector[i] = four[0] + four[1]*m1 + four[2]*m2 + four[3]*m3 - all
	}
	return joinRest(vector, whole, vector[4*whole:], least, width)
}

func joinPairs(vector []int64, least int64, width uint) []int64 {
	m := int64(1) << width
	whole, both := len(vector)/2, least*(1+m)
	for i := range whole {
		vector[i] = vector[2*i] + vector[2*i+1]*m - both
	}
	return joinRest(vector, whole, vector[2*whole:], least, width)
}

// joinRest adds one number for those that are left over.
func joinRest(vector []int64, joined int, rest []int64, least int64, width uint) []int64 {
	if len(rest) == 0 {
		return vector[:joined]
	}
	var last int64
	for i, v := range rest {
		last |= (v - least) << (uint(i) * width)
	}
	return append(vector[:joined], last)
}

func pack(dst []byte, vector []int64, least int64, width uint) {
	var word uint64
	var used uint
	for _, v := range vector {
		distance := uint64(v - least)
		word |= distance << (used & 63)
		used += width
		if used >= 64 {
			binary.LittleEndian.PutUint64(dst, word)
			dst = dst[8:]
			used -= 64
			word = distance >> 1 >> ((width - used - 1) & 63)
		}
	}
	binary.LittleEndian.PutUint64(dst, word)
}

// An unpacker reads packed numbers in their order.
type unpacker struct {
	packing
	bits        []byte // with Slack
	next, count int
}

// open starts on the count numbers at the start of in.
func (u *unpacker) open(in *input, count int) {
	*u = unpacker{count: count}
	u.width = uint(in.uvarint(64))
	if u.width > 0 {
		u.shift = uint(in.uvarint(63))
	}
	u.least = in.varint()
	u.bits = in.take(u.size(count))
	if in.failed || u.width > 56 && u.width < 64 {
		in.failed, u.count = true, 0
		return
	}
	u.bits = u.bits[:len(u.bits)+Slack]
}

// unpack fills a vector, or reports that too few numbers are left.
func (u *unpacker) unpack(vector []int64) bool {
	if len(vector) > u.count-u.next {
		return false
	}
	if len(vector) == 0 {
		return true
	}
	if u.width < uint(len(unpackEights)) {
		vector = u.unpackEach(vector, min(-u.next&7, len(vector)))
		whole := len(vector) &^ 7
		unpackEights[u.width](vector[:whole], unsafe.Pointer(&u.bits[uint(u.next)*u.width/8]), u.least, 1<<u.shift)
		u.next += whole
		vector = vector[whole:]
	}
	u.unpackEach(vector, len(vector))
	return true
}

// unpackEach fills the first n of a vector, and returns the rest.
func (u *unpacker) unpackEach(vector []int64, n int) []int64 {
	base, least, width, scale := unsafe.Pointer(&u.bits[0]), u.least, u.width, int64(1)<<u.shift
	at := uint(u.next) * width
	for i := range vector[:n] {
		vector[i] = least + scale*bitsAt(base, at, width)
		at += width
	}
	u.next += n
	return vector[n:]
}

func bitsAt(base unsafe.Pointer, at, width uint) int64 {
	return int64(binary.LittleEndian.Uint64((*[8]byte)(unsafe.Add(base, at/8))[:]) >> (at % 8) & (1<<width - 1))
}

// unpackEights has an instance of eights for each of the usual widths.
var unpackEights = [...]func(vector []int64, from unsafe.Pointer, least, scale int64){
	eights[[0]byte], eights[[1]byte], eights[[2]byte], eights[[3]byte], eights[[4]byte], eights[[5]byte], eights[[6]byte],
	eights[[7]byte], eights[[8]byte], eights[[9]byte], eights[[10]byte], eights[[11]byte], eights[[12]byte], eights[[13]byte],
	eights[[14]byte], eights[[15]byte], eights[[16]byte], eights[[17]byte], eights[[18]byte], eights[[19]byte], eights[[20]byte],
	eights[[21]byte], eights[[22]byte], eights[[23]byte], eights[[24]byte], eights[[25]byte], eights[[26]byte], eights[[27]byte],
	eights[[28]byte], eights[[29]byte], eights[[30]byte], eights[[31]byte], eights[[32]byte], eights[[33]byte], eights[[34]byte],
	eights[[35]byte], eights[[36]byte], eights[[37]byte], eights[[38]byte], eights[[39]byte], eights[[40]byte], eights[[41]byte],
	eights[[42]byte], eights[[43]byte], eights[[44]byte], eights[[45]byte], eights[[46]byte], eights[[47]byte], eights[[48]byte],
}

// eights unpacks eight numbers at a time, which take as many bytes as each takes bits: an array of the type Eight.
// As the width comes from a type, the compiler makes constants of all the offsets, shifts and masks.
func eights[Eight any](vector []int64, from unsafe.Pointer, least, scale int64) {
	var eight Eight
	width := uint(unsafe.Sizeof(eight))
	for i := range len(vector) / 8 {
		to := (*[8]int64)(vector[8*i : 8*i+8 : 8*i+8])
		to[0] = least + scale*bitsAt(from, 0, width)
		to[1] = least + scale*bitsAt(from, width, width)
		to[2] = least + scale*bitsAt(from, 2*width, width)
		to[3] = least + scale*bitsAt(from, 3*width, width)
		to[4] = least + scale*bitsAt(from, 4*width, width)
		to[5] = least + scale*bitsAt(from, 5*width, width)
		to[6] = least + scale*bitsAt(from, 6*width, width)
		to[7] = least + scale*bitsAt(from, 7*width, width)
		from = unsafe.Add(from, width)
	}
}

// An input is what is left of a block's pages. Once it has failed it gives zeros.
type input struct {
	rest   []byte
	failed bool
}

// uvarint fails on a number above most.
func (in *input) uvarint(most int) int {
	v, n := binary.Uvarint(in.rest)
	in.failed = in.failed || n <= 0 || v > uint64(most)
	if in.failed {
		return 0
	}
	in.rest = in.rest[n:]
	return int(v)
}

func (in *input) varint() int64 {
	v, n := binary.Varint(in.rest)
	in.failed = in.failed || n <= 0
	in.take(n)
	return v
}

func (in *input) take(n int) (taken []byte) {
	in.failed = in.failed || n > len(in.rest)
	if !in.failed {
		taken, in.rest = in.rest[:n], in.rest[n:]
	}
	return taken
}
