package codec_test

import (
	"encoding/gob"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/codec"
)

// checkLookUp requires that a map is refused or that its copy finds the key, and reports which.
func checkLookUp[K comparable](t *testing.T, s codec.Serializer[map[K]int], key K) (refused bool) {
	t.Helper()
	encoded, err := s.Append(nil, map[K]int{key: 1})
	if err != nil {
		assert.ErrorContains(t, err, "UTC()")
		return true
	}
	decoded, err := s.Decode(encoded)
	require.NoError(t, err)
	assert.Equal(t, 1, decoded[key], "%s, %v", s.Name(), key)
	return false
}

func TestMapWithATimeInItsKeysRoundTripsOrIsRefused(t *testing.T) {
	type (
		hidden   struct{ at [1]time.Time }
		exported struct{ At [1]time.Time }
	)
	gob.Register(time.Time{})
	noon := time.Unix(1_700_000_000, 5)
	for _, c := range []struct {
		at      time.Time
		refused bool
	}{
		{noon.UTC(), false},
		{time.Time{}, false},
		{noon, false},
		{time.Now(), true},
		{noon.In(time.FixedZone("EST", -5*60*60)), true},
	} {
		assert.Equal(t, c.refused, checkLookUp(t, codec.Struct[map[time.Time]int](), c.at))
		assert.Equal(t, c.refused, checkLookUp(t, codec.Struct[map[hidden]int](), hidden{[1]time.Time{c.at}}))
		assert.Equal(t, c.refused, checkLookUp(t, codec.Gob[map[time.Time]int](), c.at))
		assert.Equal(t, c.refused, checkLookUp(t, codec.Gob[map[exported]int](), exported{[1]time.Time{c.at}}))
		assert.Equal(t, c.refused, checkLookUp[any](t, codec.Gob[map[any]int](), c.at))
	}
}
