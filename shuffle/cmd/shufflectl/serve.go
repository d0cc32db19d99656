package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/internal/cli"
	"github.com/sortshuffle/sortshuffle/shuffle/remote"
)

const serveUsage = `serve -token-file FILE [flags] DIR...

Serves a job's outputs to clients of package remote, until interrupted, and prints its URL.
Give the job's folder in each of the writer's Dirs.`

// patience is how long a client may take over its headers, and a request under way may delay the exit.
const patience = 10 * time.Second

type serveOptions struct {
	address, tokenFile string
	noToken            bool
	certFile, keyFile  string
}

func serve(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	var o serveOptions
	flags := cli.NewFlags("shufflectl "+serveUsage, stderr)
	flags.StringVar(&o.address, "listen", "127.0.0.1:7337", "the `address` to listen on; port 0 picks a free one")
	flags.StringVar(&o.tokenFile, "token-file", "", "the `file` that holds the secret that clients must show")
	flags.BoolVar(&o.noToken, "no-token", false, "serve every user of this machine; only on a loopback address")
	flags.StringVar(&o.certFile, "tls-cert", "", "serve HTTPS with the certificate in this PEM `file`")
	flags.StringVar(&o.keyFile, "tls-key", "", "the PEM `file` with that certificate's key")
	dirs, err := flags.Parse(args)
	if err != nil {
		return err
	}
	store, outputs, err := openJob(ctx, dirs, stderr)
	if err != nil {
		return err
	}
	defer store.Close()
	handler, err := o.handler(store)
	if err != nil {
		return err
	}
	listener, url, err := o.listen(stderr)
	if err != nil {
		return err
	}
	say(stdout, "serving %s at %s", cli.Count(outputs, "output"), url)

	server := &http.Server{Handler: handler, ReadHeaderTimeout: patience, IdleTimeout: 2 * time.Minute, ErrorLog: log.New(stderr, "", 0)}
	defer server.Close()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	_ = server.Shutdown(grace) // Close cuts off those who are left, and they can resume later
	return nil
}

// openJob refuses directories in which the store would not find the outputs that are there.
func openJob(ctx context.Context, dirs []string, notes io.Writer) (_ *index.Store, outputs int, _ error) {
	if len(dirs) == 0 {
		return nil, 0, errors.New("give the job's folder")
	}
	search, err := find(ctx, dirs, notes)
	if err != nil {
		return nil, 0, err
	}
	for _, files := range search.found {
		if err := files.checkRegular(); err != nil {
			return nil, 0, err
		}
	}
	store, err := index.Open(dirs...)
	if err != nil {
		return nil, 0, err
	}
	for _, files := range search.found {
		if path := files.paths[index.IndexSuffix]; path == store.Path(files.ID, index.IndexSuffix) {
			outputs++
		} else if path != "" {
			store.Close()
			return nil, 0, fmt.Errorf("readers would not find %s: give the job's own folder in each of the writer's Dirs", path)
		}
	}
	return store, outputs, nil
}

func (o serveOptions) handler(store *index.Store) (http.Handler, error) {
	if o.noToken == (o.tokenFile != "") {
		return nil, errors.New("give either -token-file, with the secret that clients must show, or -no-token")
	}
	if o.noToken {
		return remote.NewHandler(store, remote.HandlerConfig{NoToken: true})
	}
	secret, err := readSecret(o.tokenFile)
	if err != nil {
		return nil, err
	}
	token := strings.TrimSpace(string(secret))
	if token == "" {
		return nil, fmt.Errorf("%s holds no token", o.tokenFile)
	}
	return remote.NewHandler(store, remote.HandlerConfig{Token: token})
}

func (o serveOptions) listen(notes io.Writer) (_ net.Listener, url string, _ error) {
	address, err := net.ResolveTCPAddr("tcp", o.address)
	if err != nil {
		return nil, "", err
	}
	if o.noToken && !address.IP.IsLoopback() {
		return nil, "", fmt.Errorf("-no-token needs a loopback address, which %q is not", o.address)
	}
	var secure *tls.Config
	if cmp.Or(o.certFile, o.keyFile) != "" {
		certificate, err := loadCertificate(o.certFile, o.keyFile)
		if err != nil {
			return nil, "", fmt.Errorf("-tls-cert and -tls-key: %w", err)
		}
		secure = &tls.Config{Certificates: []tls.Certificate{certificate}}
	}
	listener, err := net.ListenTCP("tcp", address)
	switch {
	case err != nil:
		return nil, "", err
	case secure != nil:
		return tls.NewListener(listener, secure), "https://" + listener.Addr().String(), nil
	case !address.IP.IsLoopback():
		say(notes, "note: without -tls-cert, the token and the data cross the network in the clear")
	}
	return listener, "http://" + listener.Addr().String(), nil
}
