//go:build !linux

package warehouse

import "os"

func startWriting(*os.File) {}
