//go:build !linux

package binary

import (
	"errors"
	"testing"
)

func mountTmpfs(testing.TB, int64) (string, error) { return "", errors.New("only Linux has those") }
