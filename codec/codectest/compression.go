package codectest

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/sortshuffle/sortshuffle/codec"
)

const maxBlock = 64 << 10

// TestCompression checks that c returns blocks of many kinds and sizes, each alone and through any of its
// compressors; that it appends without harming or keeping buffers; and that it refuses a block of the wrong length
// and does not return wrong bytes for a cut one.
func TestCompression(c codec.Compression) error {
	if c == nil || c.Name() == "" {
		return errors.New("codectest: the compression is nil or has no name")
	}
	blocks := testBlocks()
	return aloneThenTogether(func() error { return checkCompression(c, blocks) })
}

func testBlocks() (blocks [][]byte) {
	noise := make([]byte, maxBlock)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise) // It never fails.
	var text []byte
	for _, b := range noise[:maxBlock/4] {
		text = fmt.Appendf(text, "key%d ", b)
	}
	for _, size := range []int{1, 13, 1000, maxBlock} {
		blocks = append(blocks, make([]byte, size), text[:size], noise[:size])
	}
	return blocks
}

func checkCompression(c codec.Compression, blocks [][]byte) error {
	writer, err := c.NewCompressor()
	if err != nil {
		return err
	}
	reader, err := c.NewCompressor()
	if err != nil {
		return err
	}
	var lent lender
	var compressed [][]byte
	for _, block := range blocks {
		appended, err := lent.appendEachWay(func(dst []byte) ([]byte, error) { return compress(writer, &lent, dst, block) })
		if err != nil {
			return fmt.Errorf("compressing %d bytes: %w", len(block), err)
		}
		compressed = append(compressed, appended...)
	}
	for i, src := range slices.Backward(compressed) {
		block := blocks[i/ways]
		var err error
		if i%ways == 0 {
			err = checkRefusals(reader, src, block)
		}
		if err := errors.Join(decompress(reader, &lent, src, block), err); err != nil {
			return fmt.Errorf("decompressing %d bytes: %w", len(block), err)
		}
	}
	return lent.checkUntouched()
}

var errSourceChanged = errors.New("src is changed")

func compress(c codec.Compressor, lent *lender, dst, block []byte) ([]byte, error) {
	src := lent.copyOf(block)
	defer lent.reuseLast()
	out, err := c.Compress(dst, src)
	if !bytes.Equal(src, block) {
		return nil, errSourceChanged
	}
	return out, err
}

func decompress(c codec.Compressor, lent *lender, compressed, block []byte) error {
	src := bytes.Clone(compressed)
	dst := lent.copyOf(block)
	lent.reuseLast()
	defer lent.reuseLast()
	switch err := c.Decompress(dst, src); {
	case err != nil:
		return err
	case !bytes.Equal(dst, block):
		return errors.New("the block comes back changed")
	case !bytes.Equal(src, compressed):
		return errSourceChanged
	}
	return nil
}

func checkRefusals(c codec.Compressor, src, block []byte) error {
	for _, size := range []int{len(block) - 1, len(block) + 1} {
		if c.Decompress(make([]byte, size), src) == nil {
			return fmt.Errorf("a dst of the wrong length, %d, is accepted", size)
		}
	}
	dst := make([]byte, len(block))
	return eachCut(src, func(cut []byte) error {
		if clear(dst); c.Decompress(dst, cut) == nil && !bytes.Equal(dst, block) {
			return errors.New("wrong bytes and no error")
		}
		return nil
	})
}
