package index_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/internal/disk"
	"github.com/sortshuffle/sortshuffle/internal/faultfs"
)

// spelledIndex puts an index of the zero attempt together by hand, with right checksums around any content.
func spelledIndex(offsets, info []byte) []byte {
	castagnoli := crc32.MakeTable(crc32.Castagnoli)
	file := append([]byte(nil), offsets...)
	for page := 0; page*4096 < len(offsets); page++ {
		file = binary.BigEndian.AppendUint32(file, crc32.Update(uint32(page), castagnoli, offsets[page*4096:min((page+1)*4096, len(offsets))]))
	}
	start := len(file)
	file = binary.BigEndian.AppendUint32(append(file, info...), uint32(len(info)))
	file = binary.BigEndian.AppendUint32(file, index.Version)
	return append(binary.BigEndian.AppendUint32(file, crc32.Checksum(file[start:], castagnoli)), "SSHF"...)
}

func spelledOffsets(offsets ...int64) []byte {
	spelled, _ := binary.Append(nil, binary.BigEndian, offsets)
	return spelled
}

const spelledDataSize = 10

// segmentsOf opens an index beside a data file of spelledDataSize bytes.
func segmentsOf(t *testing.T, content []byte, plain bool) (segments []index.Segment, err error) {
	files := faultfs.New()
	store := index.New(index.Config{Dirs: []string{"dir"}, Files: disk.New(files, 0)})
	defer store.Close()
	for suffix, content := range map[string][]byte{index.IndexSuffix: content, index.DataSuffix: make([]byte, spelledDataSize)} {
		path := store.Path(index.ID{}, suffix)
		require.NoError(t, files.MkdirAll(filepath.Dir(path)))
		_, err := files.Open(path, os.O_CREATE)
		require.NoError(t, err)
		files.Overwrite(path, content)
	}
	output, err := store.Stat(index.ID{}, plain)
	if err != nil {
		return nil, err
	}
	err = output.Each(func(s index.Segment) error {
		segments = append(segments, s)
		return nil
	})
	return segments, err
}

func TestIndexSpelledByHandIsRead(t *testing.T) {
	segments, err := segmentsOf(t, spelledIndex(spelledOffsets(0, 4, 4, 10), []byte(`{"partitions":3,"bytes":10}`)), false)
	require.NoError(t, err)
	require.Equal(t, []index.Segment{{Partition: 0, Offset: 0, Length: 4}, {Partition: 2, Offset: 4, Length: 6}}, segments)
}

// FuzzIndex wants any index refused, or its segments to cover the data file exactly, in memory near its size.
func FuzzIndex(f *testing.F) {
	for _, offsets := range [][]int64{{0, 4, 4, 10}, {0, 7, 4, 10}, {1, 4, 4, 10}, {0, -1, 4, 10}, {0, 4, 4, 11}, {}} {
		for _, partitions := range []int{3, 0, index.MaxPartitions} {
			f.Add(spelledOffsets(offsets...), fmt.Appendf(nil, `{"partitions":%d,"bytes":10}`, partitions))
		}
	}
	f.Add(spelledOffsets(0, 4, 4, 9), []byte(`{"partitions":3,"bytes":10}`))
	f.Fuzz(func(t *testing.T, offsets, info []byte) {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		for i, content := range [][]byte{offsets, offsets, spelledIndex(offsets, info)} {
			segments, err := segmentsOf(t, content, i == 0)
			if err != nil {
				require.True(t, index.Unsound(err) || errors.Is(err, index.ErrVersion), "%v", err)
				continue
			}
			var end int64
			for _, s := range segments {
				require.Equal(t, end, s.Offset)
				require.Positive(t, s.Length)
				end += s.Length
			}
			require.EqualValues(t, spelledDataSize, end)
		}
		runtime.ReadMemStats(&after)
		require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(1<<20+64*(len(offsets)+len(info))))
	})
}
