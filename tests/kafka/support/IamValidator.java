import java.net.URI;
import java.security.GeneralSecurityException;
import java.security.MessageDigest;
import java.util.*;
import java.util.stream.Collectors;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;
import javax.security.auth.callback.Callback;
import javax.security.auth.login.AppConfigurationEntry;
import org.apache.kafka.common.security.auth.AuthenticateCallbackHandler;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerToken;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerValidatorCallback;

/** Takes a token only if it is a request to connect, signed with one made-up key by AWS's Signature Version 4. */
public class IamValidator implements AuthenticateCallbackHandler {
    private static final String SECRET = "made-up-secret";
    private static final String REGION = "eu-west-1";

    private record Token(String value, Set<String> scope, long lifetimeMs, String principalName, Long startTimeMs)
            implements OAuthBearerToken {}

    public void handle(Callback[] callbacks) {
        if (callbacks[0] instanceof OAuthBearerValidatorCallback check) {
            String token = check.tokenValue();
            try {
                if (isSigned(URI.create(new String(Base64.getUrlDecoder().decode(token))))) {
                    check.token(new Token(token, Set.of(), System.currentTimeMillis() + 900_000, "router", null));
                } else {
                    check.error("invalid_token", null, null);
                }
            } catch (GeneralSecurityException error) {
                throw new IllegalStateException(error);
            }
        }
    }

    private static boolean isSigned(URI request) throws GeneralSecurityException {
        Map<String, String> query = new TreeMap<>();
        Arrays.stream(request.getRawQuery().split("&")).map(pair -> pair.split("=")).forEach(it -> query.put(it[0], it[1]));
        String claimed = query.remove("X-Amz-Signature"), time = query.get("X-Amz-Date");
        query.remove("User-Agent");
        String pairs = query.entrySet().stream().map(Object::toString).collect(Collectors.joining("&"));
        String canonical = "GET\n/\n" + pairs + "\nhost:kafka." + REGION + ".amazonaws.com\n\nhost\n" + hash("");
        String scope = time.substring(0, 8) + "/" + REGION + "/kafka-cluster/aws4_request";
        byte[] key = ("AWS4" + SECRET).getBytes();
        for (String part : scope.split("/")) {
            key = hmac(key, part);
        }
        byte[] signature = hmac(key, String.join("\n", "AWS4-HMAC-SHA256", time, scope, hash(canonical)));
        return query.get("Action").equals("kafka-cluster%3AConnect") && HexFormat.of().formatHex(signature).equals(claimed);
    }

    private static String hash(String text) throws GeneralSecurityException {
        return HexFormat.of().formatHex(MessageDigest.getInstance("SHA-256").digest(text.getBytes()));
    }

    private static byte[] hmac(byte[] key, String text) throws GeneralSecurityException {
        Mac mac = Mac.getInstance("HmacSHA256");
        mac.init(new SecretKeySpec(key, "HmacSHA256"));
        return mac.doFinal(text.getBytes());
    }

    public void configure(Map<String, ?> configs, String mechanism, List<AppConfigurationEntry> entries) {}

    public void close() {}
}
