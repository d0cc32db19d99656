package remote

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestMessagesAreLaidOutAsDocumented(t *testing.T) {
	w := httptest.NewRecorder()
	out := sender{w: w, chain: newChain([]byte("query"))}
	require.NoError(t, out.message(message{kindData, 7, 2}, strings.NewReader("hi")))
	require.NoError(t, out.message(message{kind: kindEnd}, nil))
	require.NoError(t, out.flush())

	const data, end = "\x01" + "\x00\x00\x00\x07" + "\x00\x00\x00\x00\x00\x00\x00\x02", "\x03" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00\x00\x00\x00\x00"
	check := func(covered string) string {
		return string(binary.BigEndian.AppendUint32(nil, crc32.Checksum([]byte(covered), crc32.MakeTable(crc32.Castagnoli))))
	}
	assert.Equal(t, data+check("query"+data+"hi")+"hi"+end+check("query"+data+"hi"+end), w.Body.String())

	c := newChain([]byte("query"))
	_, _, err := c.read(bytes.NewReader(w.Body.Bytes()[headerSize+2:]), new(messageBuffer))
	assert.ErrorIs(t, err, errDamaged, "with the first message dropped")
}

// Nothing here connects.
func TestPeersMatchWholeNames(t *testing.T) {
	trusted, err := parsePeers([]string{"https://One.example:7337/path", "192.0.2.0/24", "2001:db8::/32", "*.pool.example"}, false)
	require.NoError(t, err)
	for location, want := range map[string]string{
		"https://one.example:7337":     "https://one.example:7337/v1/segments",
		"http://192.0.2.9:1/a/":        "http://192.0.2.9:1/a/v1/segments",
		"http://[2001:db8::1]:80":      "http://[2001:db8::1]:80/v1/segments",
		"https://a.b.POOL.example:443": "https://a.b.POOL.example:443/v1/segments",
	} {
		got, err := trusted.endpoint(location)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	for _, location := range []string{
		"", "one.example:7337", "http://one.example:7337", "https://one.example:7338", "https://one.example:7337@other.example",
		"https://user@one.example:7337", "https://one.example:7337?q", "http://192.0.3.1", "http://192.0.2.9.other.example",
		"http://whirlpool.example", "http://a.pool.example.other.example", "http://other.example/.pool.example",
		"http://other.example#.pool.example", "http://[2001:db9::1%25.pool.example]", "file://a.pool.example/x",
	} {
		_, err := trusted.endpoint(location)
		assert.ErrorIs(t, err, ErrUntrusted, location)
	}
}
