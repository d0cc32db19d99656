package objectstore

import (
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"time"

	"gocloud.dev/gcerrors"
	"google.golang.org/api/googleapi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sortshuffle/sortshuffle/index"
)

var errStalled = errors.New("the bucket sent nothing")

// stalled returns the error of a try that ran out of time.
// The SDK's goes in as text, since our cancellation must not pass for the caller's own.
func stalled(timeout time.Duration, cause error) error {
	return fmt.Errorf("%w for %v: %s", errStalled, timeout, cause.Error())
}

func notFound(err error) bool { return gcerrors.Code(err) == gcerrors.NotFound }

// isFinal reports whether an error is an answer that asking again would not change.
func isFinal(err error) bool {
	switch gcerrors.Code(err) {
	case gcerrors.NotFound, gcerrors.PermissionDenied, gcerrors.FailedPrecondition, gcerrors.InvalidArgument:
		return true
	}
	code := httpStatus(err) // the drivers have no name for some refusals, such as that of an unknown key
	return code == http.StatusUnauthorized || code == http.StatusForbidden || index.Unsound(err)
}

// isTransient reports whether an error says that the bucket throttles, or fails for the moment.
// That includes a stall, which is all that shows of an SDK that is busy with its own retries.
func isTransient(err error) bool {
	switch httpStatus(err) {
	case http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusInternalServerError,
		http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return true
	case 0:
		if code := status.Code(err); code == codes.Unavailable || code == codes.Internal { // GCS over gRPC
			return true
		}
	}
	return gcerrors.Code(err) == gcerrors.ResourceExhausted || errors.Is(err, errStalled)
}

// An awsResponseError is an error of the AWS SDK that has an answer behind it.
type awsResponseError interface {
	error
	HTTPStatusCode() int
}

// httpStatus returns the status of the answer behind an error, or 0. It names no type of the AWS or Azure SDK,
// which would link them into every program. Google's googleapi comes with gocloud.dev/blob in any case.
func httpStatus(err error) int {
	if aws, ok := errors.AsType[awsResponseError](err); ok {
		return aws.HTTPStatusCode()
	}
	if google, ok := errors.AsType[*googleapi.Error](err); ok {
		return google.Code
	}
	return azureStatus(err)
}

// azureStatus looks through an error's tree for an azcore.ResponseError, which has a field for its status and no method.
func azureStatus(err error) int {
	value := reflect.Indirect(reflect.ValueOf(err))
	if value.Kind() == reflect.Struct && value.Type().Name() == "ResponseError" {
		if field := value.FieldByName("StatusCode"); field.CanInt() {
			return int(field.Int())
		}
	}
	switch wrapper := err.(type) { //nolint:errorlint // this is the walk that errors.As would do
	case interface{ Unwrap() error }:
		return azureStatus(wrapper.Unwrap())
	case interface{ Unwrap() []error }:
		for _, cause := range wrapper.Unwrap() {
			if code := azureStatus(cause); code != 0 {
				return code
			}
		}
	}
	return 0
}
