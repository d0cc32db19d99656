package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"gocloud.dev/blob"
)

// ports prints free ports, enough for the script's servers.
func ports(context.Context, options) error {
	for range 9 {
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		if err != nil {
			return err
		}
		defer listener.Close() // only at the end, so that all differ
		fmt.Println(listener.Addr().(*net.TCPAddr).Port)
	}
	return nil
}

// makeBucket creates the bucket that an s3 URL names.
func makeBucket(ctx context.Context, o options) error {
	address, err := url.Parse(o.bucket)
	if err != nil {
		return err
	}
	bucket, err := blob.DefaultURLMux().OpenBucketURL(ctx, address)
	if err != nil {
		return err
	}
	defer bucket.Close()
	var client *s3.Client
	if !bucket.As(&client) {
		return errors.New("only an s3 bucket can be created")
	}
	_, err = client.CreateBucket(ctx, &s3.CreateBucketInput{Bucket: &address.Host})
	return err
}

// listObjects prints the first keys in a bucket.
func listObjects(ctx context.Context, o options) error {
	bucket, err := blob.OpenBucket(ctx, o.bucket)
	if err != nil {
		return err
	}
	defer bucket.Close()
	objects, _, err := bucket.ListPage(ctx, blob.FirstPageToken, 1000, nil)
	for _, object := range objects {
		fmt.Println(object.Key)
	}
	return err
}
