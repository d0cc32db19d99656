package remote

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"syscall"
)

// errLocal marks a failure of the reader's own machine, which says nothing about the peer.
var errLocal = errors.New("the reader's own machine failed")

// markLocal adds errLocal to a request's or an answer's error, if this machine has run out of something.
func markLocal(err error) error {
	if err == nil || errors.Is(err, errLocal) {
		return err
	}
	if isShortage(err) {
		return fmt.Errorf("%w: %w", errLocal, err)
	}
	lookup, ok := errors.AsType[*net.DNSError](err)
	if !ok {
		return err
	}
	// A look-up keeps only the text of its cause.
	for _, shortage := range shortages {
		if strings.HasSuffix(lookup.Err, shortage.Error()) {
			return fmt.Errorf("%w: %w: %w", errLocal, shortage, err)
		}
	}
	// A resolver that cannot open its files may say only that there is no such host.
	if probe := openAnyFile(); isShortage(probe) {
		return fmt.Errorf("%w: %w: %w", errLocal, probe, err)
	}
	return err
}

func isShortage(err error) bool {
	errno, ok := errors.AsType[syscall.Errno](err)
	return ok && slices.Contains(shortages, errno)
}

func openAnyFile() error {
	file, err := os.Open(os.DevNull)
	if err != nil {
		return err
	}
	return file.Close()
}

// markCertificateErrors makes a failure to load the client's certificate an errLocal.
func markCertificateErrors(config *tls.Config) {
	load := config.GetClientCertificate
	if load == nil {
		return
	}
	config.GetClientCertificate = func(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
		certificate, err := load(request)
		if err != nil {
			return nil, fmt.Errorf("%w to load its certificate: %w", errLocal, err)
		}
		return certificate, nil
	}
}
