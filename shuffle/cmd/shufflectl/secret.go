package main

import (
	"crypto/tls"
	"fmt"
	"io"
	"os"
	"time"
)

const (
	maxSecret = 4 << 10
	maxPEM    = 1 << 20
	// openPatience is how long a named pipe may be without a writer. One that has a writer may take its time.
	openPatience = 2 * time.Second
)

func readSecret(path string) ([]byte, error) { return readSmall(path, maxSecret) }

func loadCertificate(certFile, keyFile string) (tls.Certificate, error) {
	certificate, err := readSmall(certFile, maxPEM)
	if err != nil {
		return tls.Certificate{}, err
	}
	key, err := readSmall(keyFile, maxPEM)
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(certificate, key)
}

// readSmall reads a file of up to so many bytes. It may be a pipe, which keeps a secret off the disk.
func readSmall(path string, most int) ([]byte, error) {
	file, err := openSoon(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, int64(most)+1))
	if len(content) > most {
		return nil, fmt.Errorf("%s has over %d bytes, which no key, token or certificate has", path, most)
	}
	return content, err
}

// openSoon gives up on a pipe that has no writer. Nothing can cancel that open, so it lasts until the command exits.
func openSoon(path string) (*os.File, error) {
	if info, err := os.Stat(path); err != nil || info.Mode().Type() != os.ModeNamedPipe {
		return os.Open(path)
	}
	var file *os.File
	opened := make(chan error, 1)
	go func() {
		var err error
		file, err = os.Open(path)
		opened <- err
	}()
	select {
	case err := <-opened:
		return file, err
	case <-time.After(openPatience):
		return nil, fmt.Errorf("%s is a pipe that nothing writes to", path)
	}
}
