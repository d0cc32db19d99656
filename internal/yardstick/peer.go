package main

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// reusable returns what measure does. With -reuse it returns the last result for the same settings, where there is one.
func reusable(settings string, measure func() (result, error)) (res result, err error) {
	saved := filepath.Join(os.TempDir(), fmt.Sprintf("yardstick-%x.json", sha256.Sum256([]byte(settings))))
	if text, err := os.ReadFile(saved); err == nil && *reuse {
		err = json.Unmarshal(text, &res)
		return res, err
	}
	if res, err = measure(); err != nil {
		return res, err
	}
	text, err := json.Marshal(res)
	return res, errors.Join(err, os.WriteFile(saved, text, 0o600))
}

// runPeer times another program, which finds its files in dir and prints its result as JSON.
func runPeer(settings, dir string, files map[string][]byte, run func() ([]byte, error)) (result, error) {
	return reusable(settings, func() (res result, _ error) {
		for name, content := range files {
			path := filepath.Join(dir, name)
			if err := os.WriteFile(path, content, 0o600); err != nil {
				return res, err
			}
			defer os.Remove(path) // so that the next side has the page cache to itself
		}
		out, err := run()
		if err == nil {
			err = json.Unmarshal(out, &res)
		}
		return res, err
	})
}

// locate runs a script that installs a peer on first use, and returns the path that it prints.
func locate(script string) (string, error) {
	path, err := output("bash", "-c", script)
	return strings.TrimSpace(string(path)), err
}

func output(name string, args ...string) ([]byte, error) {
	var stderr strings.Builder
	cmd := exec.Command(name, args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), "SPARK_LOCAL_IP=127.0.0.1"), &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w\n%s", name, err, stderr.String())
	}
	return out, nil
}
