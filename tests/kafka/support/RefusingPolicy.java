import java.util.List;
import java.util.Map;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** Refuses the topic settings that MSK Serverless documents as fixed, and all of them for a topic named strict. */
public class RefusingPolicy implements CreateTopicPolicy {
    private static final List<String> FIXED = List.of("segment.ms", "segment.bytes", "max.compaction.lag.ms");

    public void validate(RequestMetadata request) {
        // The broker creates its own topics through the policy too.
        if (request.topic().startsWith("__")) return;
        for (String key : request.configs().keySet()) {
            if (FIXED.contains(key) || request.topic().endsWith("strict")) {
                throw new PolicyViolationException(key + " cannot be set");
            }
        }
    }

    public void configure(Map<String, ?> configs) {}

    public void close() {}
}
