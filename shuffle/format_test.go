package shuffle_test

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/shuffle"
)

// Output outlives releases. If this test must change, so must index.Version.
func TestSmallOutputIsAsSpelledOutByHand(t *testing.T) {
	m, d := newManager(t, shuffle.Config{}), pairs(3)
	d.ID, d.Partitioner = 7, byNumber(3)
	long := "sixteen letters!"
	status := writeMap(t, register(t, m, d), 4, []pair{{Key: "2", Value: long}, {Key: "0", Value: "ab"}, {}})
	attempt := status.Attempt[:]
	big, little := binary.BigEndian, binary.LittleEndian
	crc := func(seed uint32, text string) uint32 {
		return crc32.Update(seed, crc32.MakeTable(crc32.Castagnoli), []byte(text))
	}
	stored := func(name string) string {
		path := m.Store().Path(status.Ref().ID, filepath.Ext(name)[1:])
		assert.Equal(t, name, filepath.Base(path))
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		return string(text)
	}

	block := func(partition uint32, rest string) string {
		return string(little.AppendUint32(nil, crc(little.Uint32(attempt)+partition, rest))) + rest
	}
	data := block(0, ""+
		"\x04\x00\x04\x00"+ // five bytes of records, stored in five
		"\x04"+ // block 1, which no record straddles
		"\x12"+"0"+"ab"+ // a key of one byte and a value of two
		"\x00", // an empty key and value
	) + block(2, ""+
		"\x12\x00\x12\x00"+ // nineteen bytes
		"\x08"+ // block 2
		"\x1f\x01"+"2"+long, // a value of 15 + 1 bytes
	)
	assert.Equal(t, data, stored("shuffle_7_4_0.data"))

	offsets := "" +
		"\x00\x00\x00\x00\x00\x00\x00\x00" +
		"\x00\x00\x00\x00\x00\x00\x00\x0e" +
		"\x00\x00\x00\x00\x00\x00\x00\x0e" + // partition 1 is empty
		"\x00\x00\x00\x00\x00\x00\x00\x2a"
	info := fmt.Sprintf(`{"shuffle":7,"map":4,"attempt":"%x","partitions":3,"partitioner":%q,`+
		`"key":"string","value":"string","compression":"lz4","records":3,"bytes":42,"rawBytes":24,"digest":"5465796370050375987","version":2}`,
		attempt, d.Partitioner.Fingerprint())
	described := info + string(big.AppendUint32(nil, uint32(len(info)))) + "\x00\x00\x00\x02" // version 2
	rawSizes := "\x01" + "\x0f\x00\x1a"                                                       // a code for each partition: 1.12^15 is above 5 bytes, and 1.12^26 above 19
	assert.Equal(t, offsets+string(big.AppendUint32(nil, crc(big.Uint32(attempt), offsets)))+
		rawSizes+string(big.AppendUint32(nil, crc(big.Uint32(attempt)-1, rawSizes)))+
		described+string(big.AppendUint32(nil, crc(0, described)))+"SSHF", stored("shuffle_7_4_0.index"))
}
