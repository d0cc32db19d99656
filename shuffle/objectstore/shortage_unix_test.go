//go:build unix

package objectstore_test

import (
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gocloud.dev/blob"
	"gocloud.dev/blob/fileblob"

	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/shuffle/objectstore"
)

func TestReaderWithoutDescriptorsGetsItsOwnError(t *testing.T) {
	const variable = "OBJECTSTORE_TEST_CHILD"
	if os.Getenv(variable) == "" { // the limit holds for a whole process
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=1m")
		child.Env = append(os.Environ(), variable+"=1")
		output, err := child.CombinedOutput()
		require.NoError(t, err, "%s", output)
		return
	}
	config := objectstore.Config{Timeout: 500 * time.Millisecond, Patience: time.Millisecond} // Google's SDK retries without end
	eachCloud(t, config, func(t *testing.T, m *mock, w *worker) {
		m.Config.SetKeepAlivesEnabled(false)
		requireOwnErrorWithoutDescriptors(t, w)
	})
	_, w := cloud(func(t *testing.T) (*mock, *blob.Bucket) {
		return nil, must(fileblob.OpenBucket(t.TempDir(), &fileblob.Options{NoTempDir: true}))
	}).worker(t, objectstore.Config{})
	requireOwnErrorWithoutDescriptors(t, w)
}

func requireOwnErrorWithoutDescriptors(t *testing.T, w *worker) {
	t.Helper()
	statuses := w.run(1, 100)
	var limit syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Max: limit.Max}))
	_, readErr := w.read(statuses, 0, 1)
	_, findErr := w.job.store.Find(t.Context(), 0, 0)
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit))
	for _, err := range []error{readErr, findErr} {
		require.Error(t, err)
		assert.Regexp(t, syscall.EMFILE.Error()+"|sent nothing", err.Error())
		assert.False(t, index.Unsound(err), err)
	}
	w.requireExact(statuses, 0, 1)
}
