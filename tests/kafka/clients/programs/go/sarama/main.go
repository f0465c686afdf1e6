package main

import (
	"fmt"
	"log"
	"time"

	"clients/lines"

	"github.com/IBM/sarama"
)

var brokers = []string{lines.Setting("bootstrap.servers")}

// Sarama gives up on a broker within a second, and leaves it to the program to try again.
func persist(attempt func() error) {
	deadline := time.Now().Add(time.Minute)
	for err := attempt(); err != nil; err = attempt() {
		if log.Print(err); time.Now().After(deadline) {
			log.Fatal("giving up")
		}
		time.Sleep(200 * time.Millisecond)
	}
}

func produce() {
	config := sarama.NewConfig()
	config.Producer.Return.Successes = true
	if name := lines.Setting("compression.type"); name != "" {
		lines.Check(config.Producer.Compression.UnmarshalText([]byte(name)))
	}
	if acks, given := map[string]sarama.RequiredAcks{"0": 0, "1": 1, "all": -1}[lines.Setting("acks")]; given {
		config.Producer.RequiredAcks = acks
	}
	producer, err := sarama.NewSyncProducer(brokers, config)
	lines.Check(err)
	defer producer.Close()
	lines.EachEntry(func(key, value []byte, at time.Time) {
		persist(func() error {
			partition, offset, err := producer.SendMessage(&sarama.ProducerMessage{
				Topic:     lines.Topic,
				Key:       sarama.ByteEncoder(key),
				Value:     sarama.ByteEncoder(value),
				Timestamp: at,
				Headers:   []sarama.RecordHeader{{Key: []byte("source"), Value: []byte("bank")}},
			})
			if err == nil {
				fmt.Println("acked", string(value), partition, offset)
			}
			return err
		})
	})
}

type member struct{}

func (member) Setup(session sarama.ConsumerGroupSession) error {
	lines.SayPartitions("assigned", session.Claims()[lines.Topic])
	return nil
}

func (member) Cleanup(session sarama.ConsumerGroupSession) error {
	lines.SayPartitions("revoked", session.Claims()[lines.Topic])
	return nil
}

func (member) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for got := range claim.Messages() {
		var headers []string
		for _, header := range got.Headers {
			headers = append(headers, string(header.Key)+"="+string(header.Value))
		}
		lines.SayRecord(got.Partition, got.Offset, got.Key, got.Value, got.Timestamp, headers)
		session.MarkMessage(got, "")
	}
	return nil
}

func consume() {
	config := sarama.NewConfig()
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	group, err := sarama.NewConsumerGroup(brokers, lines.Setting("group.id"), config)
	lines.Check(err)
	defer group.Close()
	for running := lines.WhileInput(); running.Err() == nil; {
		persist(func() error {
			if err := group.Consume(running, []string{lines.Topic}, member{}); running.Err() == nil {
				return err
			}
			return nil
		})
	}
}

func main() {
	map[string]func(){"produce": produce, "consume": consume}[lines.Role]()
}
