import java.util.List;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Grouped;
import org.apache.kafka.streams.kstream.Produced;

/** Counts the words, joined by hyphens, in the values of TOPIC. The counts go to TOPIC-counts, keyed by word. */
public class WordCount {
    public static void main(String[] arguments) throws Exception {
        var topic = arguments[1];
        var text = Serdes.String();
        var builder = new StreamsBuilder();
        builder.stream(topic, Consumed.with(text, text))
            .flatMapValues(value -> List.of(value.split("-")))
            .groupBy((key, word) -> word, Grouped.with("words", text, text))
            .count()
            .toStream()
            .mapValues(count -> count.toString())
            .to(topic + "-counts", Produced.with(text, text));

        try (var streams = new KafkaStreams(builder.build(), Lines.settings(arguments))) {
            streams.setStateListener((state, before) -> {
                if (state == KafkaStreams.State.ERROR) Runtime.getRuntime().halt(1);
            });
            streams.start();
            Lines.watchInput().join();
        }
    }
}
