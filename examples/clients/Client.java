import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.TimeoutException;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Publishes a question, and prints its record from whichever route topic gets it. It needs only kafka-clients.
 *
 * <pre>java -cp "$(scripts/kafka install)/*" examples/clients/Client.java [BROKERS [TOPIC_PREFIX]]</pre>
 */
public class Client {
    public static void main(String[] args) throws Exception {
        System.setProperty("org.slf4j.simpleLogger.defaultLogLevel", "warn");
        var brokers = args.length > 0 ? args[0] : "127.0.0.1:9092";
        var prefix = args.length > 1 ? args[1] : "askroute";
        var id = "java-" + UUID.randomUUID();
        // The text is fixed here. Put users' text in with a JSON library.
        var event = """
            {"type":"question","question_id":"%s","title":"What do you think of my plan to cycle round Iceland?"}"""
            .formatted(id);
        publish(brokers, new ProducerRecord<>(prefix + ".questions", id, event));
        System.out.println(awaitRoute(brokers, prefix, id));
    }

    static void publish(String brokers, ProducerRecord<String, String> event) throws Exception {
        Map<String, Object> settings = Map.of("bootstrap.servers", brokers);
        try (var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer())) {
            producer.send(event).get();
        }
    }

    static String awaitRoute(String brokers, String prefix, String id) throws TimeoutException {
        Map<String, Object> settings = Map.of(
            "bootstrap.servers", brokers,
            // A service would keep one group name, and so go on from where it stopped.
            "group.id", id,
            "auto.offset.reset", "earliest",
            // Not Java's default. askroute writes in transactions, and without this, aborted decisions show too.
            "isolation.level", "read_committed");
        try (var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
            consumer.subscribe(List.of(prefix + ".route.users", prefix + ".route.factual-qa"));
            var deadline = Instant.now().plusSeconds(60);
            while (Instant.now().isBefore(deadline)) {
                for (var work : consumer.poll(Duration.ofSeconds(1))) {
                    if (id.equals(work.key())) {
                        return work.value();
                    }
                }
            }
        }
        throw new TimeoutException("No route came within a minute. Is askroute running?");
    }
}
