import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Properties;
import java.util.stream.Collectors;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.KafkaShareConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

public class Client {
    static final Duration POLL = Duration.ofMillis(200);

    public static void main(String[] arguments) throws Exception {
        Thread.setDefaultUncaughtExceptionHandler((thread, error) -> fail(error));
        var settings = Lines.settings(arguments);
        switch (arguments[0]) {
            case "produce" -> produce(arguments[1], settings);
            case "consume" -> consume(arguments[1], settings);
            case "share" -> share(arguments[1], settings);
            default -> throw new IllegalArgumentException(arguments[0]);
        }
    }

    static void produce(String topic, Properties settings) {
        try (var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer())) {
            if (settings.containsKey("transactional.id")) producer.initTransactions();
            new BufferedReader(new InputStreamReader(System.in)).lines().map(line -> line.split(" ")).forEach(words -> {
                var record = new ProducerRecord<>(topic, null, Long.valueOf(words[2]), words[0], words[1]);
                record.headers().add("source", "bank".getBytes());
                producer.send(record, (stored, error) -> {
                    if (error != null) fail(error);
                    Lines.say("acked", record.value(), stored.partition(), stored.offset());
                });
            });
        }
    }

    static void consume(String topic, Properties settings) {
        try (var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
            consumer.subscribe(List.of(topic), new Listener());
            for (var input = Lines.watchInput(); input.isAlive(); ) {
                for (var got : consumer.poll(POLL)) {
                    var headers = new ArrayList<String>();
                    got.headers().forEach(header -> headers.add(header.key() + "=" + new String(header.value())));
                    Lines.say("record", got.partition(), got.offset(), got.key(), got.value(), got.timestamp(),
                        String.join(",", headers));
                }
            }
        }
    }

    static void share(String topic, Properties settings) {
        try (var consumer = new KafkaShareConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
            consumer.subscribe(List.of(topic));
            for (var input = Lines.watchInput(); input.isAlive(); ) consumer.poll(POLL);
        }
    }

    static void fail(Throwable error) {
        error.printStackTrace();
        Runtime.getRuntime().halt(1);
    }

    static class Listener implements ConsumerRebalanceListener {
        public void onPartitionsAssigned(Collection<TopicPartition> partitions) {
            Lines.say("assigned", numbers(partitions));
        }

        public void onPartitionsRevoked(Collection<TopicPartition> partitions) {
            Lines.say("revoked", numbers(partitions));
        }

        static String numbers(Collection<TopicPartition> partitions) {
            return partitions.stream().map(each -> String.valueOf(each.partition())).collect(Collectors.joining(" "));
        }
    }
}
