//go:build unix

package disk

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDefaultDirIsTheLargeOneOnlyIfItCanBeWritten(t *testing.T) {
	large := t.TempDir()
	file := filepath.Join(large, "file")
	require.NoError(t, os.WriteFile(file, nil, 0o700))
	t.Setenv("TMPDIR", "")
	assert.Equal(t, large, defaultDir(large))
	unusable := []string{file, filepath.Join(large, "absent")}
	if runtime.GOOS == "linux" {
		unusable = append(unusable, "/proc/sys") // which not even root can write
	}
	for _, dir := range unusable {
		assert.Equal(t, os.TempDir(), defaultDir(dir))
	}
}
