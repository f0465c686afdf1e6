package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"clients/lines"

	"github.com/twmb/franz-go/pkg/kgo"
)

var options = map[[2]string][]kgo.Opt{
	{"compression.type", "gzip"}:   {kgo.ProducerBatchCompression(kgo.GzipCompression())},
	{"compression.type", "snappy"}: {kgo.ProducerBatchCompression(kgo.SnappyCompression())},
	{"compression.type", "lz4"}:    {kgo.ProducerBatchCompression(kgo.Lz4Compression())},
	{"compression.type", "zstd"}:   {kgo.ProducerBatchCompression(kgo.ZstdCompression())},
	{"acks", "0"}:                  {kgo.RequiredAcks(kgo.NoAck()), kgo.DisableIdempotentWrite()},
	{"acks", "1"}:                  {kgo.RequiredAcks(kgo.LeaderAck()), kgo.DisableIdempotentWrite()},
}

func connect(chosen ...kgo.Opt) *kgo.Client {
	for setting, these := range options {
		if lines.Setting(setting[0]) == setting[1] {
			chosen = append(chosen, these...)
		}
	}
	client, err := kgo.NewClient(append(chosen, kgo.SeedBrokers(lines.Setting("bootstrap.servers")))...)
	lines.Check(err)
	return client
}

func produce() {
	// The other clients' producers ask for a missing topic by default.
	client := connect(kgo.AllowAutoTopicCreation())
	defer client.Close()
	lines.EachEntry(func(key, value []byte, at time.Time) {
		headers := []kgo.RecordHeader{{Key: "source", Value: []byte("bank")}}
		record := &kgo.Record{Topic: lines.Topic, Key: key, Value: value, Timestamp: at, Headers: headers}
		client.Produce(context.Background(), record, func(stored *kgo.Record, err error) {
			lines.Check(err)
			fmt.Println("acked", string(value), stored.Partition, stored.Offset)
		})
	})
	lines.Check(client.Flush(context.Background()))
}

func say(event string) func(context.Context, *kgo.Client, map[string][]int32) {
	return func(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
		lines.SayPartitions(event, partitions[lines.Topic])
	}
}

func consume() {
	client := connect(
		kgo.ConsumerGroup(lines.Setting("group.id")),
		kgo.ConsumeTopics(lines.Topic),
		kgo.OnPartitionsAssigned(say("assigned")),
		kgo.OnPartitionsLost(say("revoked")),
		kgo.OnPartitionsRevoked(func(ctx context.Context, client *kgo.Client, partitions map[string][]int32) {
			// This callback replaces the default one, which commits.
			if err := client.CommitUncommittedOffsets(ctx); err != nil {
				log.Print(err)
			}
			say("revoked")(ctx, client, partitions)
		}),
	)
	defer client.Close()
	for running := lines.WhileInput(); running.Err() == nil; {
		fetches := client.PollFetches(running)
		fetches.EachError(func(_ string, _ int32, err error) { log.Print(err) })
		fetches.EachRecord(func(got *kgo.Record) {
			var headers []string
			for _, header := range got.Headers {
				headers = append(headers, header.Key+"="+string(header.Value))
			}
			lines.SayRecord(got.Partition, got.Offset, got.Key, got.Value, got.Timestamp, headers)
		})
	}
}

func main() {
	map[string]func(){"produce": produce, "consume": consume}[lines.Role]()
}
