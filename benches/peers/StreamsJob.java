import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.Map;
import java.util.Properties;
import java.util.Random;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.CloseOptions;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.processor.api.Processor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.RocksDBConfigSetter;
import org.apache.kafka.streams.state.Stores;
import org.rocksdb.BlockBasedTableConfig;
import org.rocksdb.Cache;
import org.rocksdb.LRUCache;
import org.rocksdb.Options;
import org.rocksdb.RocksDB;
import org.rocksdb.WriteBufferManager;

/**
 * The peer on Kafka Streams: parses events, keeps each thread by part, scores hashed 1-2-grams and publishes decisions.
 * Its arguments are Streams properties, as KEY=VALUE.
 */
public final class StreamsJob implements Processor<String, byte[], String, byte[]> {
    private static final JsonFactory JSON = new JsonFactory();
    private static final int BITS = 20;
    /** Random weights cost the same to look up as trained ones. */
    private static final float[] WEIGHTS = new float[1 << BITS];

    private ProcessorContext<String, byte[]> context;
    private KeyValueStore<String, byte[]> parts;

    public static void main(String[] arguments) {
        RocksDB.loadLibrary();
        var random = new Random(0);
        for (int i = 0; i < WEIGHTS.length; i++) WEIGHTS[i] = (float) random.nextGaussian();
        var properties = new Properties();
        properties.put("default.key.serde", Serdes.StringSerde.class);
        properties.put("default.value.serde", Serdes.ByteArraySerde.class);
        for (String argument : arguments) properties.put(argument.split("=")[0], argument.split("=")[1]);
        String prefix = properties.getProperty("application.id");
        var store = Stores.keyValueStoreBuilder(Stores.persistentKeyValueStore("parts"), Serdes.String(), Serdes.ByteArray());
        var topology = new Topology()
                .addSource("events", prefix + ".questions")
                .addProcessor("route", StreamsJob::new, "events")
                .addStateStore(store.withCachingEnabled(), "route")
                .addSink("decisions", prefix + ".decisions", "route");
        var streams = new KafkaStreams(topology, properties);
        // Otherwise the next start would wait for this member's session to end.
        var leave = CloseOptions.groupMembershipOperation(CloseOptions.GroupMembershipOperation.LEAVE_GROUP);
        Runtime.getRuntime().addShutdownHook(new Thread(() -> streams.close(leave)));
        streams.start();
    }

    @Override
    public void init(ProcessorContext<String, byte[]> context) {
        this.context = context;
        parts = context.getStateStore("parts");
    }

    @Override
    public void process(Record<String, byte[]> record) {
        try {
            var event = new Event(record.value());
            var thread = new Summary(parts.get(event.questionId));
            switch (event.type) {
                case "question" -> {
                    thread.asked = true;
                    thread.question = score(event.title) + score(event.body);
                    keepText(event.questionId + "/text", event.title + "\n" + event.body);
                }
                case "answer" -> answer(thread, event);
                case "resolved" -> thread.resolved = true;
                default -> { }
            }
            if (thread.revise()) context.forward(record.withValue(thread.decision(event.questionId)));
            parts.put(event.questionId, thread.bytes());
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    private void answer(Summary thread, Event event) {
        String key = event.questionId + "/" + event.answerId;
        byte[] stored = parts.get(key);
        var answer = ByteBuffer.wrap(stored == null ? new byte[8] : stored.clone());
        if (stored == null) thread.answers++;
        if (!event.body.isEmpty()) {
            float score = score(event.body);
            thread.answerSum += score - answer.getFloat(0);
            answer.putFloat(0, score);
            keepText(key + "/text", event.body);
        }
        if (event.likes != null) {
            thread.likes += event.likes - answer.getInt(4);
            answer.putInt(4, event.likes);
        }
        parts.put(key, answer.array());
    }

    private void keepText(String key, String text) {
        parts.put(key, text.getBytes(StandardCharsets.UTF_8));
    }

    /** One pass that skips tags and allocates nothing. */
    private static float score(String text) {
        float sum = 0;
        int word = 0, previous = 0, grams = 1;
        for (int i = 0; i <= text.length(); i++) {
            char c = i < text.length() ? text.charAt(i) : ' ';
            if (Character.isLetterOrDigit(c)) {
                word = word * 31 + Character.toLowerCase(c);
                continue;
            }
            if (word != 0) {
                sum += weight(word) + weight(previous * 1_000_003 + word);
                grams += 2;
                previous = word;
                word = 0;
            }
            if (c == '<') i = Math.max(i, text.indexOf('>', i));
        }
        return sum / (float) Math.sqrt(grams);
    }

    private static float weight(int hash) {
        return WEIGHTS[(hash * 0x9e3779b9) >>> (32 - BITS)];
    }

    private static final class Event {
        String type, questionId, answerId, title = "", body = "";
        Integer likes;

        Event(byte[] json) throws IOException {
            try (JsonParser parser = JSON.createParser(json)) {
                parser.nextToken();
                while (parser.nextToken() == JsonToken.FIELD_NAME) {
                    String name = parser.currentName();
                    parser.nextToken();
                    switch (name) {
                        case "type" -> type = parser.getText();
                        case "question_id" -> questionId = parser.getText();
                        case "answer_id" -> answerId = parser.getText();
                        case "title" -> title = parser.getText();
                        case "body" -> body = parser.getText();
                        case "likes" -> likes = parser.getIntValue();
                        default -> parser.skipChildren();
                    }
                }
            }
        }
    }

    private static final class Summary {
        private static final String[] STAGES = {"question", "answers", "resolved"};
        boolean asked, resolved;
        float question, answerSum, published;
        int answers, likes, revision, stage;

        Summary(byte[] stored) {
            if (stored == null) return;
            var in = ByteBuffer.wrap(stored);
            asked = in.get() != 0;
            resolved = in.get() != 0;
            question = in.getFloat();
            answerSum = in.getFloat();
            published = in.getFloat();
            answers = in.getInt();
            likes = in.getInt();
            revision = in.getInt();
            stage = in.getInt();
        }

        byte[] bytes() {
            return ByteBuffer.allocate(30).put((byte) (asked ? 1 : 0)).put((byte) (resolved ? 1 : 0))
                    .putFloat(question).putFloat(answerSum).putFloat(published)
                    .putInt(answers).putInt(likes).putInt(revision).putInt(stage).array();
        }

        /** A new revision is due when the stage changes or the probability moves by a step. */
        boolean revise() {
            double logOdds = question + answerSum / Math.max(answers, 1) + 0.1 * Math.log1p(Math.max(likes, 0));
            float p = (float) (1 / (1 + Math.exp(-logOdds)));
            int now = resolved ? 2 : answers > 0 ? 1 : 0;
            if (!asked || (revision > 0 && now == stage && Math.abs(p - published) < 0.05)) return false;
            revision++;
            stage = now;
            published = p;
            return true;
        }

        byte[] decision(String id) throws IOException {
            var bytes = new ByteArrayOutputStream(160);
            try (JsonGenerator out = JSON.createGenerator(bytes)) {
                out.writeStartObject();
                out.writeStringField("question_id", id);
                out.writeNumberField("revision", revision);
                out.writeStringField("stage", STAGES[stage]);
                out.writeNumberField("p_subjective", published);
                out.writeStringField("route", published >= 0.5 ? "users" : "factual_qa");
            }
            return bytes.toByteArray();
        }
    }

    /** Holds the blocks and write buffers of all partitions to 64 MiB, which is askroute's default cache. */
    public static final class SharedMemory implements RocksDBConfigSetter {
        private static final Cache CACHE = new LRUCache(64 << 20);
        private static final WriteBufferManager BUFFERS = new WriteBufferManager(32 << 20, CACHE);

        @Override
        public void setConfig(String store, Options options, Map<String, Object> properties) {
            var table = (BlockBasedTableConfig) options.tableFormatConfig();
            options.setTableFormatConfig(table.setBlockCache(CACHE)).setWriteBufferManager(BUFFERS);
        }

        @Override
        public void close(String store, Options options) { }
    }
}
