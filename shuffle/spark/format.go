package spark

import (
	"cmp"
	"fmt"

	"github.com/sortshuffle/sortshuffle/internal/memory"
	"github.com/sortshuffle/sortshuffle/shuffle"
	"github.com/sortshuffle/sortshuffle/shuffle/internal/sparkblock"
)

// Settings are those of Spark's that decide the bytes in its files. The zero Settings are Spark's defaults.
type Settings struct {
	// Codec is LZ4 by default. The files do not say which one they were written with.
	Codec Codec
	// Checksum is Adler32 by default. [Open] and [Verify] work whichever it is.
	Checksum Checksum
}

// A Codec is a value of spark.io.compression.codec, or None.
type Codec string

// The codecs.
const (
	LZ4    Codec = "lz4"
	Snappy Codec = "snappy"
	Zstd   Codec = "zstd"
	// LZF is read in full, and written without compressing.
	LZF Codec = "lzf"
	// None stands for spark.shuffle.compress=false.
	None Codec = "none"
)

// NewFormat returns Spark's files as a value for shuffle.Dependency.Format. [Dependency] calls it.
func NewFormat(s Settings) (*shuffle.Format, error) {
	s = Settings{cmp.Or(s.Codec, LZ4), cmp.Or(s.Checksum, Adler32)}
	if _, err := sparkblock.Format(memory.NewBudget(memory.MinLimit), string(s.Codec), nil); err != nil {
		return nil, err
	}
	checksum, err := s.Checksum.file()
	if err != nil {
		return nil, err
	}
	name := fmt.Sprintf("spark(%s, %s)", s.Codec, s.Checksum)
	return &shuffle.Format{Name: name, Codec: string(s.Codec), Checksum: checksum}, nil
}
