// Package lines is the line protocol, for the programs in Go.
package lines

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"strings"
	"time"
)

var Role, Topic = os.Args[1], os.Args[2]

// Setting is empty for a name that was not given.
func Setting(name string) string {
	for _, each := range os.Args[3:] {
		if value, found := strings.CutPrefix(each, name+"="); found {
			return value
		}
	}
	return ""
}

func EachEntry(send func(key, value []byte, at time.Time)) {
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		var key, value []byte
		var milliseconds int64
		_, err := fmt.Sscan(input.Text(), &key, &value, &milliseconds)
		Check(err)
		send(key, value, time.UnixMilli(milliseconds))
	}
}

// WhileInput is cancelled when standard input ends.
func WhileInput() context.Context {
	running, cancel := context.WithCancel(context.Background())
	go func() {
		io.Copy(io.Discard, os.Stdin)
		cancel()
	}()
	return running
}

func SayPartitions(event string, partitions []int32) {
	fmt.Println(event, strings.Trim(fmt.Sprint(partitions), "[]"))
}

func SayRecord(partition int32, offset int64, key, value []byte, at time.Time, headers []string) {
	fmt.Println("record", partition, offset, string(key), string(value), at.UnixMilli(), strings.Join(headers, ","))
}

func Check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
